"""A module that also holds a start time reaches a callee as an argument, and another is returned by a callee."""

import sys
import time
import types

from numba import njit

STEP = int(sys.argv[1])
steady, changing = types.ModuleType("steady"), types.ModuleType("changing")
steady.dt, steady.started, changing.dx = 7, time.time(), STEP

read = njit(lambda module: module.dt)
passes = njit(lambda: read(steady))
assert passes() == 7
assert STEP == 1 or passes.stats.cache_hits, "compiled again"

get = njit(lambda: changing)
assert njit(lambda: get().dx)() == STEP
