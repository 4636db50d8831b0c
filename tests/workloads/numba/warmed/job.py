"""Calls each of the library's kernels, and one of its own. Each run adds a line to WORKDIR/runs."""

import library
import numpy as np
import probe
from numba import njit

with open(probe.WORKDIR / "runs", "a") as log:
    print("run", file=log)


@njit
def own(x):
    return library.halve(abs(x))


x = np.arange(3.0)
print(library.loose(1.0), library.strict(1.0), library.declared(3), library.twice(1), library.thrice(1))
print(library.width(library.Pair(low=1.0, high=4.0)), library.make_pair(1.0), library.apply(library.twice, 2.0))
print(library.negated(x), library.incremented(x), library.first(x), library.callback.ctypes(1.0))
print(library.unbox(library.Box(2.0)), own(3.0))
