"""locals= names a variable that is assigned twice; Numba adds its SSA names to that dict. Fails if step 2 compiles."""

import sys

from numba import float32, njit


@njit(cache=True, locals={"total": float32})
def triangle(n):
    total = 0.0
    for i in range(n):
        total += i
    return total


assert triangle(4) == 6
assert sys.argv[1] == "1" or triangle.stats.cache_hits, "compiled again"
