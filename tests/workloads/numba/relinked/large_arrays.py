"""Large and strided arrays are read in place: their contents differ between runs, and change after the compile."""

import gc

import numpy as np
from numba import njit, vectorize
from numba.extending import overload

TABLE = np.random.default_rng().random(200_000)
COLUMN = np.random.default_rng().random((4, 2))[:, 1]
item = njit(lambda i: TABLE[i] + COLUMN[i])
whole = njit(lambda: TABLE)
each = vectorize("f8(i8)")(lambda i: item(i))
for _ in range(2):
    assert item(3) == each([3])[0] == TABLE[3] + COLUMN[3]
    TABLE[3] += 1
    COLUMN[3] += 1
assert np.shares_memory(whole(), TABLE)


def reader(table):
    return njit(lambda: table[-1])


# These have the same code and types, and nothing but the kernels keeps their arrays alive.
readers = [reader(np.full(200_000, value)) for value in (1.0, 2.0)]
gc.collect()
litter = [np.full(200_000, 9.0) for _ in range(4)]
assert [read() for read in readers] == [1, 2]


def stub():
    pass


# Only a run that compiles sees the implementation, and that must not change the key of the kernel after it.
stub.__qualname__, hidden = "nameless", np.full(200_000, 3.0)
overload(stub)(lambda: lambda: hidden[0])
assert (njit(lambda: stub())(), reader(np.full(200_000, 4.0))()) == (3, 4)
