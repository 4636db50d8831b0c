"""In step 1 a helper is first compiled in a kernel that cannot be stored, and then its global changes."""

import sys

from numba import njit
from numba.extending import register_jitable

step = int(sys.argv[1])
FIRST = SECOND = 1
first, second = register_jitable(lambda: FIRST), register_jitable(lambda: SECOND)
if step == 1:
    njit(lambda: first())()
    FIRST = 2
    njit(lambda: first() + second())()
SECOND = 2
assert njit(lambda: second())() == step
