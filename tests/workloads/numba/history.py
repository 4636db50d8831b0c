"""history.py STEP...: prints results that depend on what the process has compiled before."""

import sys

import numpy as np
import probe  # noqa: F401
from numba import njit, types
from numba.extending import intrinsic, overload

K = 1


def stub(): ...


@overload(stub)
def _stub():
    return lambda: K


@intrinsic
def frozen(_):
    value = K
    return types.int64(), lambda context, *_: context.get_constant(types.int64, value)


def change():
    global K
    K = 2


callee = njit(lambda: K)
is_nan = njit(cache=True)(lambda x: x != x)
steps = {
    "change": change,
    "callee": callee,
    "caller": njit(cache=True)(lambda: callee()),
    "overload": njit(lambda: stub()),
    "overload-user": njit(cache=True)(lambda: stub() + 0),
    "intrinsic": njit(lambda: frozen()),
    "intrinsic-user": njit(cache=True)(lambda: frozen() + 0),
    "fast": lambda: njit(cache=True, fastmath=True)(lambda x: is_nan(x))(np.nan),
    "exact": lambda: njit(cache=True)(lambda x: is_nan(x))(np.nan),
}
for step in sys.argv[1:]:
    print(step, steps[step]())
