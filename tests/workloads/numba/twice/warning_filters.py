"""Step 1 ignores a compile's warning. Step 2 must see it once, on the right line, and can make an error of it."""

import sys
import warnings

from numba import njit
from numba.core.errors import NumbaPerformanceWarning


def serial(x):
    return x + 1


if sys.argv[1] == "1":
    warnings.simplefilter("ignore")
    njit(parallel=True)(serial)(1)
else:
    kernel = njit(parallel=True)(serial)
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        kernel(1)
    assert [warning.category for warning in seen] == [NumbaPerformanceWarning], seen
    assert "def serial(x):" in str(seen[0].message)
    warnings.simplefilter("error")
    try:
        njit(parallel=True)(serial)(1)
    except NumbaPerformanceWarning:
        pass
    else:
        raise AssertionError("no error")
