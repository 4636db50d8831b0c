"""A stencil reads one constant of a module that also holds a start time. Fails if step 2 compiles."""

import sys
import time
import types
import numpy as np
from numba import njit, stencil

config = types.ModuleType("config")
config.ALPHA, config.STARTED = 0.25, time.time()


@stencil
def laplace(a):
    return config.ALPHA * (a[-1] + a[1])


@njit(cache=True)
def step(a):
    return laplace(a)


assert step(np.arange(4.0))[1] == 0.5
assert sys.argv[1] == "1" or step.stats.cache_hits, "compiled again"
