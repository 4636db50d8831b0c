"""A callee keeps the global that it had when its caller was compiled, and its signatures keep their order."""

import numpy as np
from numba import config, float64, int64, njit

K = 1
inner = njit(lambda x: x + K)
assert njit(lambda x: inner(x))(1.0) == 2
assert inner(1) == 2
K = 5
assert inner(1.0) == 2
assert njit(lambda x: inner(x) + 0)(1.0) == 2
assert inner.signatures == [(float64,), (int64,)], inner.signatures

# It keeps the settings of that time too.
config.BOUNDSCHECK = 1
item = njit(lambda values, index: values[index])
njit(lambda values: item(values, len(values) - 1))(np.ones(2))
config.BOUNDSCHECK = None
try:
    item(np.ones(4)[:2], 2)
except IndexError:
    pass
else:
    raise AssertionError("bounds are not checked")
