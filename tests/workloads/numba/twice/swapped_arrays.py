"""In one of the steps, two arrays that look alike trade places after a callee was compiled with one of them."""

import sys

import numpy as np
from numba import njit


def run(swap):
    one, two = np.full(200_000, 1.0), np.full(200_000, 2.0)
    inner = njit(lambda: one[0])
    inner()
    if swap:
        one, two = two, one
    assert njit(lambda: (inner(), two[0]))() == (1, 1 if swap else 2)


run(swap=sys.argv[1] == "1")
run(swap=sys.argv[1] == "2")
