"""troubles.py TROUBLE: one kernel, in a process where something is amiss."""

import ctypes
import sys

import numpy as np
import probe
from numba import njit
from numba.core import compiler

trouble = sys.argv[1]
cosine = ctypes.CDLL("libm.so.6").cos
cosine.restype, cosine.argtypes = ctypes.c_double, [ctypes.c_double]
LARGE = np.ones(10**6)


def refuse(*_):
    raise ValueError("this entry does not load")


if trouble == "unloadable":
    compiler.CompileResult._rebuild = refuse
kernels = {"ctypes": lambda x: cosine(x), "large": lambda x: LARGE[int(x)]}
kernel = njit(cache=True)(kernels.get(trouble, lambda x: x + 1))
probe.check(kernel(0.0), 1)
if trouble == "recompile":
    kernel.recompile()
    probe.check(kernel(0.0), 1)
