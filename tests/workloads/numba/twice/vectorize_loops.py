"""A lazy @vectorize gets its loop from a jitted caller, and is then used from Python. Nothing is edited."""

import numpy as np
from numba import njit, vectorize


@vectorize
def square(a):
    return a * a


njit(lambda x: square(x))(3.0)
got = square(np.array([2**32]))[0]
assert got == 2.0**64, repr(got)
