"""Arrays that helpers have frozen are then changed in place, and resized. Nothing is edited between the steps."""

import numpy as np
from numba import njit, types
from numba.extending import intrinsic, register_jitable

READ, RESIZED = np.ones(3), np.ones(3)
first = register_jitable(lambda: READ[0])
kernel = njit(lambda x: x + first())
assert kernel(1.0) == 2
READ[0] = 100
assert kernel(1) == 2


@intrinsic
def frozen(_):
    return types.float64(), lambda context, *_: context.get_constant(types.float64, float(RESIZED[0]))


assert njit(lambda: frozen())() == 1
RESIZED.resize(20)
