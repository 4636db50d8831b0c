"""tbb_late_mkl.py PREFIX fork|command: TBB's pool starts, and only then is PREFIX's MKL loaded.

Needs a NumPy without MKL.
"""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

ctypes.CDLL(os.path.join(sys.argv[1], "lib", "libtbb.so.12"))  # first, since it brings a newer libstdc++

import numba
import numpy as np

numba.get_num_threads()
assert numba.threading_layer() == "tbb"
assert "libmkl" not in Path("/proc/self/maps").read_text()

dgemm = ctypes.CDLL(os.path.join(sys.argv[1], "lib", "libblas.so.3")).cblas_dgemm
INT, REAL, ARRAY = ctypes.c_int, ctypes.c_double, ctypes.c_void_p
dgemm.argtypes, dgemm.restype = [INT] * 6 + [REAL, ARRAY, INT, ARRAY, INT, REAL, ARRAY, INT], None


@numba.njit(parallel=True)
def square_each(a, out):
    n = len(a)
    for i in numba.prange(len(out)):
        dgemm(101, 111, 111, n, n, n, 1.0, a.ctypes.data, n, a.ctypes.data, n, 0.0, out[i].ctypes.data, n)


for _ in range(2):
    out = np.empty((64, 200, 200))
    square_each(np.ones((200, 200)), out)
    assert (out == 200).all()
    if sys.argv[2] == "command":
        subprocess.run(["true"], check=True)
    elif os.fork() == 0:
        os._exit(0)
    else:
        os.wait()
