"""Calls cffi's functions: of a library, of a compiled module, and a callback."""

import importlib
import sys
import tempfile

import cffi
import numpy as np
from numba import njit
from numba.core.typing import cffi_utils
import probe  # noqa: F401
from show import show

ffi = cffi.FFI()
ffi.cdef("double cos(double); double frexp(double, int*);")
libm = ffi.dlopen("libm.so.6")
cos, frexp = libm.cos, libm.frexp
triple = ffi.callback("double(double)", lambda x: 3 * x)

builder = cffi.FFI()
builder.cdef("double twice(double);")
builder.set_source("compiled", "static double twice(double x) { return 2 * x; }")
with tempfile.TemporaryDirectory() as directory:
    builder.compile(tmpdir=directory)
    sys.path.insert(0, directory)
    compiled = importlib.import_module("compiled")
cffi_utils.register_module(compiled)


@njit
def mixture(x):
    exponent = np.zeros(1, np.int32)
    return cos(x) + frexp(x, ffi.from_buffer(exponent)) + exponent[0] + triple(x) + compiled.lib.twice(x)


show(mixture(3.0), njit(lambda function, x: function(x))(cos, 1.0))
