"""spoiled_numba.py COUNT [abort|wrong]: COUNT cached kernels. A fault spoils the machine code saved for one."""

import struct
import sys

from numba import njit
from numba.core.codegen import JITCodeLibrary

count, fault = int(sys.argv[1]), "".join(sys.argv[2:])
FIRST = 0x1234567800000000
victim = struct.pack("q", FIRST + 37 % count)
get_object = JITCodeLibrary._get_compiled_object


def spoiled_object(library):
    code = get_object(library)
    if victim not in code:
        return code
    if fault == "wrong":
        return code.replace(victim, struct.pack("q", -1))
    return (
        code[:58] + b"\x01" + code[59:]
    )  # the size of a section's header; LLVM aborts on an object that it cannot read


def make(value):
    def constant():
        return value

    constant.__name__ = constant.__qualname__ = f"kernel_{value - FIRST}"
    return njit(cache=True)(constant)


if fault:
    JITCodeLibrary._get_compiled_object = spoiled_object
kernels = [make(FIRST + index) for index in range(count)]
if [kernel() - FIRST for kernel in kernels] != list(range(count)):
    sys.exit("wrong result")
print("compiled", sum(len(kernel.stats.cache_misses) for kernel in kernels))
