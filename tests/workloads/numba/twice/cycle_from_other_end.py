"""Each step enters one cycle at another end, which decides the types. Step 2 also edits a member of a second cycle."""

import sys

from numba import float64, int64, njit

step = int(sys.argv[1])


@njit
def ping(n):
    return 0 if n <= 0 else int(pong(n - 1))


@njit
def pong(n):
    return 0.5 if n <= 0 else ping(n - 1) + 1


for function in (ping, pong) if step == 1 else (pong, ping):
    function(3)
assert njit(lambda: (ping(4), pong(4)))() == (2, 2)
assert [function.nopython_signatures[0].return_type for function in (ping, pong)] == [int64, float64]


@njit
def down(n):
    return 0 if n == 0 else up(n - 1)


@njit
def up(n):
    return step + down(n)


assert (down(2), up(2)) == (2 * step, 3 * step)
