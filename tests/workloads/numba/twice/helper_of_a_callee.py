"""A helper that only a callee uses keeps the value that it had when the callee's caller was compiled."""

from numba import njit
from numba.extending import register_jitable

K = 1
helper = register_jitable(lambda: K)
inner = njit(lambda x: x + helper())
outer = njit(lambda x: inner(x))
assert outer(1.0) == 2
K = 5
assert outer(1) == 2
