"""Kernels hand jitted functions on, and back to Python. Two of those are equal but for their identity."""

from numba import njit


def make():
    return njit(lambda x: x + 1)


def chooser(function):
    return njit(lambda: function)


first, second = make(), make()
assert (chooser(first)(), chooser(second)()) == (first, second)
apply = njit(lambda function, x: function if function(x) == 2 else None)
assert njit(lambda: apply(second, 1))() is second
