"""Kernels return instances of two equal jitclasses, and each must be of its own class."""

from numba import float64, njit
from numba.experimental import jitclass


def make():
    @jitclass([("level", float64)])
    class Tank:
        def __init__(self, level):
            self.level = level

        @property
        def half(self):
            return self.level / 2

    return Tank


One, Other = make(), make()
one, other = One(1.0), njit(lambda: Other(4.0))()
assert (isinstance(one, One), isinstance(other, Other), isinstance(other, One)) == (True, True, False)
assert (one.level, other.half) == (1, 2)
