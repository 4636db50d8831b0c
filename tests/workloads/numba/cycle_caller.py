"""cycle_caller.py VERSION: a caller of both members of a cycle, which differs between its versions."""

import sys

import probe
from numba import njit

VERSION = int(sys.argv[1])


@njit
def even(n):
    return 1 if n == 0 else odd(n - 1)


@njit
def odd(n):
    return 0 if n == 0 else even(n - 1)


@njit
def caller(n):
    return even(n) + 10 * odd(n) + 100 * VERSION


probe.check(caller(7), 10 + 100 * VERSION)
