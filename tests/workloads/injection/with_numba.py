import pickle

import numpy as np
from numba import cfunc, guvectorize, njit, vectorize
from numba.core import event
from numba.extending import overload

compiles = []
TABLE = np.arange(4)


class Watcher(event.Listener):
    def on_start(self, e):
        if e.data["name"].startswith("native_lowering") and e.data["qualname"].endswith(".kernel"):
            compiles.append(e.data["qualname"])

    def on_end(self, e):
        pass


def twice(x):
    raise NotImplementedError


@overload(twice)
def implement_twice(x):
    return lambda x: 2 * x


def plain(n):
    @njit(cache=True)
    def kernel(x):
        return x + n

    assert kernel(1) == 1 + n


def with_callee_and_overload(n):
    @njit
    def callee(x):
        return twice(x) + n

    @njit(cache=True)
    def kernel(x):
        return callee(x) + TABLE[3]

    assert kernel(1) == 5 + n


def ufunc(n):
    @vectorize(["int64(int64)"], cache=True)
    def kernel(x):
        return x - n

    assert kernel(TABLE)[1] == 1 - n


def gufunc(n):
    @guvectorize(["int64[:], int64[:]"], "(i)->()", cache=True)
    def kernel(x, out):
        out[0] = x[1] + n

    assert kernel(TABLE) == 1 + n


def callback(n):
    @cfunc("int64(int64)", cache=True)
    def kernel(x):
        return x * n

    assert kernel.ctypes(2) == 2 * n


def pickled(n):
    @njit(cache=True)
    def kernel(x):
        return x + 2 * n

    assert pickle.loads(pickle.dumps(kernel))(1) == 1 + 2 * n


def other(n):
    assert njit(cache=True)(lambda x: x * 1000 + n)(2) == 2000 + n


def warm_up():
    for scenario in SCENARIOS:
        scenario(0)


SCENARIOS = [plain, callback, pickled, with_callee_and_overload, ufunc, gufunc]
event.register("numba:run_pass", Watcher())
