"""rebinding.py keep|change: each kernel is fingerprinted while its input is 1, and compiled after a change to 2."""

import sys
import types as python_types

import numpy as np
import probe  # noqa: F401
from numba import njit, types

K, VALUES = 1, np.ones(1, int)
settings = python_types.ModuleType("settings")
settings.K = 1


def make_closure():
    captured = 1

    def change():
        nonlocal captured
        captured = 2

    return njit(lambda: captured), change


def narrow():
    y = 257
    return y // 256 + 1


def chain(leaf):
    middle = njit(lambda: leaf())
    # The dead branch has Numba compile nothing below, though the key covers it.
    njit(cache=True)(lambda x=None: 0 if x is None else middle())()
    return njit(cache=True)(lambda: middle())


closure, change_closure = make_closure()
code, local = njit(lambda: 1), njit(locals={"y": types.int8})(narrow)
rebound = njit(lambda: 1)
leaves = [njit(lambda: K), njit(lambda: VALUES[0]), njit(lambda: settings.K), closure, code, local]
leaves += [njit(lambda: rebound()), njit(lambda: abs(1))]
kernels = [chain(leaf) for leaf in leaves]

if sys.argv[1] == "change":
    K = VALUES[0] = settings.K = 2
    change_closure()
    code.py_func.__code__ = (lambda: 2).__code__
    local.locals["y"] = types.int16
    rebound = njit(lambda: 2)
    abs = njit(lambda x: 2)
print(*(kernel() for kernel in kernels))
