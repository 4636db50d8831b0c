"""An array is resized in place, a memory map is opened anew, and a callback is another function in each step."""

import ctypes
import sys
import tempfile

import numpy as np
from numba import njit

step = int(sys.argv[1])
TABLE = np.zeros(200_000)
assert njit(lambda: TABLE[-1] + len(TABLE))() == 200_000
TABLE.resize(900_000 + step, refcheck=False)
TABLE[-1] = 1
assert njit(lambda: TABLE[-1] + len(TABLE))() == 900_001 + step

for value in (step, step + 10):
    with tempfile.TemporaryFile() as file:
        MAPPED = np.memmap(file, float, "w+", shape=200_000)
        MAPPED[5] = value
        assert njit(lambda: MAPPED[5])() == value  # noqa: B023 - it is called at once

callback = ctypes.CFUNCTYPE(ctypes.c_double)((lambda: 1.0) if step == 1 else (lambda: 2.0))
kernel = njit(lambda: callback())
assert kernel() == step
assert step == 1 or kernel.stats.cache_hits, "compiled again"
