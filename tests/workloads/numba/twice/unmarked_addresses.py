"""Intrinsics compile in an object's id, and the symbol of a function that they do not link."""

import sys

from numba import njit, types
from numba.extending import intrinsic

THING = [1]
other = njit("f8(f8)")(lambda x: x + 1)
if sys.argv[1] == "2":
    other.recompile()


@intrinsic
def identity(_):
    return types.intp(), lambda context, *_: context.get_constant(types.intp, id(THING))


@intrinsic
def call_other(_, x):
    def generate(context, builder, signature, args):
        return context.call_internal(builder, other.overloads[signature.args].fndesc, signature, args)

    return types.float64(x), generate


assert njit(lambda: identity())() == id(THING)
assert njit(lambda x: call_other(x))(1.0) == 2
