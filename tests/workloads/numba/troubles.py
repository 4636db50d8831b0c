"""troubles.py TROUBLE: one kernel, in a process where something is amiss."""

import ctypes
import sys

import numpy as np
import probe
from numba import njit, types
from numba.core import compiler
from numba.extending import intrinsic

trouble = sys.argv[1]
cosine = ctypes.CDLL("libm.so.6").cos
cosine.restype, cosine.argtypes = ctypes.c_double, [ctypes.c_double]
LARGE = np.ones(10**6)


def refuse(*_):
    raise ValueError("this entry does not load")


@intrinsic
def address_of_cosine(_):
    return types.intp(), lambda context, *_: context.get_constant(types.intp, address(cosine))


def address(function):
    return ctypes.cast(function, ctypes.c_void_p).value


if trouble == "unloadable":
    compiler.CompileResult._rebuild = refuse
kernels = {"ctypes": lambda x: cosine(x), "large": lambda x: LARGE[int(x)], "intrinsic": lambda x: address_of_cosine()}
kernel = njit(cache=True)(kernels.get(trouble, lambda x: x + 1))
assert kernel(0.0) == (address(cosine) if trouble == "intrinsic" else 1)
if trouble == "recompile":
    kernel.recompile()
    probe.check(kernel(0.0), 1)
