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
