"""A callee keeps the array and the function that it had when its first caller was compiled."""

import ctypes
import gc

import numpy as np
from numba import njit

CONSTANT = ctypes.CFUNCTYPE(ctypes.c_double)
TABLE, callback = np.full(200_000, 1.0), CONSTANT(lambda: 10.0)
inner = njit(lambda: TABLE[0] + callback())
assert njit(lambda: inner())() == 11
TABLE, callback = np.full(200_000, 2.0), CONSTANT(lambda: 20.0)
gc.collect()
assert inner() == 11
assert njit(lambda: TABLE[0] + callback())() == 22

# Only a run that loads looks at the array in between, and that must not change the key of the last kernel.
TABLE = np.full(200_000, 3.0)
first = njit(lambda: TABLE[1])
assert njit(lambda: first())() == 3
TABLE = np.full(200_000, 4.0)
assert first() == 3
TABLE = np.full(200_000, 5.0)
assert njit(lambda: TABLE[2])() == 5
