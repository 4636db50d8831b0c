"""Arrays that helpers have frozen are then changed in place, and resized. Nothing is edited between the steps."""

import sys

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
RESIZED.resize(20, refcheck=sys.version_info < (3, 14))  # from then on, NumPy's check refuses any global

BOTH = np.ones(3)
head = register_jitable(lambda: BOTH[0])
reads_it_too = njit(lambda x: x + head() + BOTH[1])
assert reads_it_too(1.0) == 3
BOTH[0] = 100
assert reads_it_too(1) == 3

COLUMN = np.ones(3)[:, None]  # an ordinary copy of this has other strides
corner = register_jitable(lambda: COLUMN[0, 0])
cornered = njit(lambda x: x + corner())
assert cornered(1.0) == 2
COLUMN = 100 * COLUMN
assert cornered(1) == 2

ROW, STRIDED, EMPTY = np.ones(3), np.ones(3)[:, None], np.ones(0)
start = register_jitable(lambda: ROW[0] + len(EMPTY))
with_strided = njit(lambda x: x + start() + STRIDED[0, 0])
assert with_strided(1.0) == 3
EMPTY.resize(5, refcheck=False)
STRIDED = STRIDED.copy()
assert with_strided(1) == 3
