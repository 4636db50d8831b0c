"""Two names mean one callee in step 1, and two equal callees in step 2. An overload reads their signatures."""

import sys

from numba import njit
from numba.extending import overload

STEP = int(sys.argv[1])
first = njit(lambda x: x)
second = first if STEP == 1 else njit(lambda x: x)
njit(lambda: first(1.0) + second(1j))()


def count_signatures(): ...


@overload(count_signatures)
def _count_signatures():
    count = len(first.signatures)
    return lambda: count


assert njit(lambda: count_signatures())() == (2 if first is second else 1)
