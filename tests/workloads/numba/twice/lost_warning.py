"""Numba warns that an int64 key is truncated to fit a typed dict. Fails if it does not."""

import warnings
from numba import int32, int64, njit
from numba.typed import Dict


@njit
def put(table, key):
    table[key] = 1


with warnings.catch_warnings(record=True) as seen:
    warnings.simplefilter("always")
    put(Dict.empty(int32, int64), 2**32 + 1)
assert any("unsafe cast" in str(w.message) for w in seen), "no warning"
