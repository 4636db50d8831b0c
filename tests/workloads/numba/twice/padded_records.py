"""A global table of aligned records has uninitialised padding. Fails if step 2 compiles."""

import sys
import numpy as np
from numba import njit

scratch = [np.random.default_rng().random(4) for _ in range(8)]  # any earlier work
del scratch
ELEMENTS = np.array([(1, 1.008), (2, 4.003)], dtype=np.dtype([("z", "i4"), ("mass", "f8")], align=True))


@njit(cache=True)
def mass(i):
    return ELEMENTS[i].mass


assert mass(1) == 4.003
assert sys.argv[1] == "1" or mass.stats.cache_hits, "compiled again"
