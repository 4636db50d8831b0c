"""A formula is evaluated in a copy of math's (or NumPy's) namespace, with a parameter that changes."""

import math
import sys
from numba import njit

a = float(sys.argv[1])
formula = njit(eval("lambda x: a * sin(x)", {**vars(math), "a": a}))
assert formula(1.0) == a * math.sin(1.0), formula(1.0)
