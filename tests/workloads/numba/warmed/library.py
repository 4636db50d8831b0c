"""Kernels of each kind that a recipe can name. Importing it notes which of a launcher's variables it can see."""

import os
from collections import namedtuple

import numpy as np
import probe
from numba import cfunc, float64, guvectorize, njit, vectorize
from numba.experimental import jitclass
from numba.extending import overload

with open(probe.WORKDIR / "imports", "a") as log:
    print(os.environ.get("SLURM_PROCID"), os.environ.get("PMI_RANK"), file=log)

Pair = namedtuple("Pair", "low high")
STEP = 1.0
WEIGHTS = np.ones(2)


@njit
def shift(x):
    return x + STEP


@njit(fastmath=True)
def loose(x):
    """It is the first caller of `shift`, which so gets its fastmath for good."""
    return shift(x) * 2


@njit
def strict(x):
    return shift(x) * 3


@njit(["float64(float64)", "int64(int64)"])
def declared(x):
    return x * x


@njit("float64(float64)")
def declared_caller(x):
    return declared(x) + 1


@njit("int64(int64)")
def factorial(n):
    return n * factorial(n - 1) if n else 1


@njit("complex128(complex128)", fastmath=True)
def loose_inverse(z):
    """It is the first to need Numba's helper for complex division, which so gets its fastmath too."""
    return 1 / z


@njit
def strict_inverse(z):
    return 1 / z


AT_IMPORT = declared_caller(2) + strict_inverse(1j).imag


@njit
def width(pair, weights=WEIGHTS):
    return (pair.high - pair.low) * weights[0] + AT_IMPORT


@njit
def make_pair(x):
    return Pair(low=x, high=2 * x).high


@njit
def apply(function, x):
    return function(x)


def multiplier(factor):
    return njit(lambda x: factor * x)


twice, thrice = multiplier(2), multiplier(3)


def halve(x):
    raise NotImplementedError


@overload(halve)
def _halve(x):
    return eval("lambda x: x / 2", {})  # generated code, which is in no module


@vectorize(["float64(float64)"])
def negated(x):
    return -x


@vectorize
def incremented(x):
    return x + 1


@guvectorize(["(float64[:], float64[:])"], "(n)->()", target="parallel")
def first(x, out):
    out[0] = x[0]


@cfunc("float64(float64)")
def callback(x):
    return x - 1


@jitclass([("value", float64)])
class Box:
    def __init__(self, value):
        self.value = value


@njit
def unbox(box):
    return box.value
