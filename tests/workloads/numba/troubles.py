"""troubles.py TROUBLE: one kernel, in a process where something is amiss."""

import ctypes
import sys

import probe
from numba import njit, types
from numba.core import cpu
from numba.extending import intrinsic

trouble = sys.argv[1]
cosine = ctypes.CDLL("libm.so.6").cos
cosine.restype, cosine.argtypes = ctypes.c_double, [ctypes.c_double]


def refuse(context, library, *args, original=cpu.CPUContext.get_executable):
    if library._disable_inspection:  # it comes from a cache
        raise ValueError("this entry does not load")
    return original(context, library, *args)


@intrinsic
def address_of_cosine(_):
    return types.intp(), lambda context, *_: context.get_constant(types.intp, address(cosine))


@intrinsic
def address_after_cosine(_):
    def generate(context, builder, *_):
        pointer = context.add_dynamic_addr(builder, address(cosine) + 1, "no object has this address")
        return builder.ptrtoint(pointer, context.get_value_type(types.intp))

    return types.intp(), generate


def address(function):
    return ctypes.cast(function, ctypes.c_void_p).value


if trouble == "unloadable":
    cpu.CPUContext.get_executable = refuse
kernels = {"unmarked": lambda x: address_of_cosine(), "untraceable": lambda x: address_after_cosine() - 1}
kernel = njit(cache=True)(kernels.get(trouble, lambda x: x + 1))
assert kernel(0.0) == (address(cosine) if trouble in kernels else 1)
if trouble == "recompile":
    kernel.recompile()
    probe.check(kernel(0.0), 1)
