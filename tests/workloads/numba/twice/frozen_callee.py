"""A callee keeps the global that it had when its caller was compiled, and its signatures keep their order."""

from numba import float64, int64, njit

K = 1
inner = njit(lambda x: x + K)
assert njit(lambda x: inner(x))(1.0) == 2
assert inner(1) == 2
K = 5
assert inner(1.0) == 2
assert njit(lambda x: inner(x) + 0)(1.0) == 2
assert inner.signatures == [(float64,), (int64,)], inner.signatures
