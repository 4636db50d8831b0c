"""Numba takes a callee's default from the function that it wraps, and step 2 changes that default."""

import functools
import sys

from numba import njit

STEP = int(sys.argv[1])


def template(x, k=STEP): ...


@njit
@functools.wraps(template)
def add(x, k):
    return x + k


assert njit(lambda x: add(x))(1) == 1 + STEP
