"""An objmode callback, passed to a factory, interpolates a table above 1 MB. Step 2 has other data."""

import sys
import numpy as np
from numba import njit, objmode

SCALE = float(sys.argv[1])
TABLE = np.linspace(0, SCALE, 200_001)  # as if read from an input file


def opacity(x):
    return float(np.interp(x, np.linspace(0, 1, len(TABLE)), TABLE))


def make_kernel(function):
    @njit
    def kernel(x):
        with objmode(y="float64"):
            y = function(x)
        return y

    return kernel


got = make_kernel(opacity)(0.5)
assert got == opacity(0.5), got
