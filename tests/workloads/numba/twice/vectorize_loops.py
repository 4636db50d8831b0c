"""A lazy @vectorize gets its loop from a jitted caller, and is then used from Python. Nothing is edited."""

import numba
import numpy as np
from numba import njit, vectorize


@vectorize
def square(a):
    return a * a


njit(lambda x: square(x))(3.0)
got = square(np.array([2**32]))[0]
assert got == 2.0**64, repr(got)

if numba.version_info.short >= (0, 60):  # compiled code can call a gufunc

    @numba.guvectorize("(n)->()")
    def first(a, out):
        out[0] = a[0]

    njit(lambda a, out: first(a, out))(np.ones((1, 2)), np.zeros(1))
    assert first.build_ufunc().types == ["d->d"], first.types
