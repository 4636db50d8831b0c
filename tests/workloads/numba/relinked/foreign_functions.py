"""Calls functions of libm, Python callbacks, a cfunc and an object with a wrapper address, each by its address."""

import ctypes
import math

from numba import cfunc, float64, njit, types

UNARY = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)
libm = ctypes.CDLL("libm.so.6")


def address(name):
    return ctypes.cast(libm[name], ctypes.c_void_p).value


class Floor(types.WrapperAddressProtocol):
    def __wrapper_address__(self):
        return address("floor")

    def signature(self):
        return float64(float64)


def caller(function):
    return njit(lambda x: function(x))


functions = [UNARY(address("ceil")), UNARY(address("fabs")), UNARY(lambda x: 2 * x), UNARY(lambda x: 3 * x), Floor()]
assert [caller(function)(-1.5) for function in functions] == [-1, 1.5, -3, -4.5, -2]
assert caller(cfunc("f8(f8)")(lambda x: math.sqrt(x)))(4.0) == 2
