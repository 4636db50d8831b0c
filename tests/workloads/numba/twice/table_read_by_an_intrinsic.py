"""An intrinsic calls a jitted function as it compiles, and so freezes a value from an array that is read in place."""

import sys

import numpy as np
from numba import njit, types
from numba.experimental import jitclass
from numba.extending import intrinsic

step = int(sys.argv[1])
TABLE = np.full(200_000, float(step))
last = njit(lambda: TABLE[-1])


@intrinsic
def frozen_last(_):
    return types.float64(), lambda context, *_: context.get_constant(types.float64, last())


assert njit(lambda: frozen_last())() == step


@jitclass([])
class Reader:
    def __init__(self):
        pass

    def last(self):
        return TABLE[-1]


@intrinsic
def frozen_by_method(_):
    return types.float64(), lambda context, *_: context.get_constant(types.float64, Reader().last())


assert njit(lambda: frozen_by_method())() == step
