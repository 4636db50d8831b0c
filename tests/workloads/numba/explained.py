"""Kernels with one of each kind of reason for a compile. A test copies this file, and edits the copy."""

import random

import numpy as np
from numba import cfunc, jit, literally, njit, stencil, types, vectorize
from numba.extending import intrinsic

LIMIT = 5


@njit
def leaf(x):
    return x + 1


@njit
def middle(x):
    return leaf(x) * 2


@njit(cache=True)
def top(x):
    return middle(x) + np.zeros(2)[0]


@njit
def clip(x):
    doubled = x * 2
    return min(doubled, LIMIT)


@njit
def power(n):
    return 2 ** literally(n)


@njit
def eighth():
    return 1 / power(3)


@vectorize(["float64(float64)"])
def halve(x):
    return x / 2


@cfunc("float64(float64)")
def negate(x):
    return -x


def apply(function):
    """As UMAP does with its distances: one name stands for several kernels, which differ in a callee."""
    return njit(lambda x: function(x))


@intrinsic
def noise(_):
    drawn = random.random()
    return types.float64(), lambda context, *_: context.get_constant(types.float64, drawn)


@njit
def noisy(x):
    tripled = x * 3
    return tripled + 0 * noise()


@njit
def calls_noisy(x):
    return noisy(x)


def scaler(factor):
    return njit(lambda x: x * factor)


@stencil
def smooth(x):
    return (x[-1] + x[1]) / 2


@jit(forceobj=True)
def total(x):
    result = 0.0
    for value in x:
        result += value
    return result


def main(*extras):
    assert top(1.0) in (4, 6)
    assert (clip(1.0), power(2), eighth(), halve(1.0), negate.ctypes(1.0)) == (2, 4, 0.125, 0.5, -1)
    assert apply(leaf)(1.0) * 2 == apply(middle)(1.0)
    if "unstorable" in extras:
        assert calls_noisy(1.0) == 3
    if "uncached" in extras:
        assert [total(smooth(np.ones(4))) for _ in range(2)] == [2, 2]
    if "fresh" in extras:
        assert apply(scaler(random.random()))(0.0) == 0


if __name__ == "__main__":
    import sys

    main(*sys.argv[1:])
