"""Two variables have one array, or views that start together, in step 1 only. A new caller links a loaded callee."""

import sys

import numpy as np
from numba import njit

step = int(sys.argv[1])
base = np.arange(400_000.0) + step
A = base[:200_000]
B, C = (A, base[:150_000]) if step == 1 else (A + 5, base[7:150_007])
a_and_b, a_and_c = njit(lambda: (A[0], B[0])), njit(lambda: (A[0], C[0]))
assert (a_and_b(), a_and_c()) == ((A[0], B[0]), (A[0], C[0]))

last = njit(lambda: base[-1])
assert last() == base[-1]
base[-1] = -step
assert njit(lambda: last() * step)() == -step * step
