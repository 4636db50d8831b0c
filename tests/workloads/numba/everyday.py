"""everyday.py [SEED]: prints what a spread of ordinary Numba code returns, with every function cache=True."""

import collections
import dataclasses
import enum
import functools
import math
import random
import sys
import time

import numba
import numpy as np
import probe  # noqa: F401
from numba import carray, cfunc, guvectorize, literal_unroll, njit, objmode, prange, typed, types, vectorize
from numba.experimental import structref
from numba.extending import intrinsic, overload, register_jitable

cases = {}


def case(*args, **options):
    def register(function):
        kernel = njit(cache=True, **options)(function)
        cases[function.__name__] = functools.partial(kernel, *args)
        return kernel

    return register


class Mode(enum.Enum):
    FAST = 1
    EXACT = 2


class Flag(enum.IntFlag):
    ON = 1


Options = collections.namedtuple("Options", "steps mode", defaults=[Mode.FAST])
PARTICLE = np.dtype([("mass", "f8"), ("position", "f4", (3,))])
VECTOR = types.float64[::1]
SAMPLES = np.random.default_rng().random(3)
STARTED = time.time()


@case(Options(3))
def enums(options):
    return Mode.EXACT if options.mode == Mode.FAST else Mode.FAST


@case(2.0)
def omitted(x, scale=2, name="text", nothing=None, pair=(1, 2.5), mode=Mode.FAST):
    return x * scale + len(name) + pair[1]


@njit(cache=True)
def field(records, name):
    return records[0][numba.literally(name)]


@case()
def string_literal():
    return field(np.zeros(1, PARTICLE), "mass")


@case()
def typed_list():
    rows = typed.List.empty_list(VECTOR)
    rows.append(np.ones(2))
    return len(rows)


@case([1, 2], {3})
def reflected(items, members):
    items.append(len(members))
    return items


@case(np.random.default_rng(1))
def generator_argument(rng):
    return rng.random()


@case(np.datetime64("2020-01-01"), np.timedelta64(1, "D"))
def dates(day, step):
    return day + step


@case(np.arange(4.0), parallel={"fusion": False})
def parallel_options(x):
    total = 0.0
    for i in prange(len(x)):
        total += x[i]
    return total


@case(4.0, fastmath={"nnan", "ninf", "arcp"}, nogil=True, boundscheck=True, locals={"y": types.float32})
def many_options(x):
    y = math.sqrt(x)
    return y


@njit(cache=True)
def checked(x):
    if x < 0:
        raise ValueError("negative", x)
    return x


@case(-1)
def caught(x):
    try:
        return checked(x)
    except Exception:
        return 0


@case((1, 2.5))
def unrolled(items):
    total = 0.0
    for item in literal_unroll(items):
        total += item
    return total


cosine = types.ExternalFunction("cos", types.float64(types.float64))


@case(0.0)
def external(x):
    return cosine(x)


@cfunc("f8(CPointer(f8), i8)", cache=True)
def last(pointer, size):
    return carray(pointer, size)[size - 1]


halve = cfunc("f8(f8)", cache=True)(lambda x: x / 2)


@case(halve)
def first_class(function):
    return function(3.0)


@vectorize(cache=True)
def plus(a, b):
    return a + b


@guvectorize("(n)->(n)", cache=True)
def doubled(x, out):
    for i in range(len(x)):
        out[i] = plus(x[i], x[i])


cases["dynamic_gufunc"] = lambda: doubled(np.ones(2), np.empty(2))


@case()
def runtime_globals():
    with objmode(fresh="boolean"):
        fresh = bool(SAMPLES[0] < 1 and time.time() >= STARTED)
    return fresh


def with_table(table):
    @case()
    def closure_beside_object_mode():
        with objmode(one="int64"):
            one = int("1")
        return table[one]


with_table(np.arange(3))


@dataclasses.dataclass
class Tuning:
    width: int = 4
    seen: dict = dataclasses.field(default_factory=dict)


TUNING = Tuning()


@functools.cache
def width():
    return TUNING.width


@intrinsic
def tuned(_):
    from numba.core import cgutils

    return types.intp(), lambda *_: cgutils.intp_t(width())


@register_jitable
def helper(x):
    return x + tuned()


def magnitude(x): ...


@overload(magnitude, jit_options={"cache": True})
def _magnitude(x):
    return (lambda x: helper(x)) if isinstance(x, types.Integer) else (lambda x: abs(x))


@case(1)
def extensions(x):
    return magnitude(x) + magnitude(-1.5)


@structref.register
class StateType(types.StructRef):
    pass


class State(structref.StructRefProxy):
    pass


structref.define_proxy(State, StateType, ["count"])
new_state = njit(cache=True)(lambda: State(3))
cases["structref"] = lambda: (type(state := new_state()) is State, njit(cache=True)(lambda s: s.count)(state))

order = sorted(cases)
random.Random(sys.argv[-1]).shuffle(order)
results = {name: cases[name]() for name in order}
for name in sorted(results):
    print(name, results[name])
