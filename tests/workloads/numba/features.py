"""features.py [SEED] [unrelated]: kernels that must behave alike whether they are compiled or loaded."""

import collections
import logging
import operator
import random
import sys
import threading
import traceback

import numpy as np
import probe
from numba import jit, literally, njit, objmode, prange, types
from numba.experimental import structref
from numba.extending import intrinsic, lower_builtin, overload, overload_method

if "unrelated" in sys.argv:

    class Unrelated(types.Type):
        pass

    for function in (operator.add, operator.getitem, operator.mul):
        overload(function)(lambda a, b: (lambda a, b: 0) if isinstance(a, Unrelated) else None)
        lower_builtin(function, Unrelated, Unrelated)(lambda *_: None)
    overload(len)(lambda a: (lambda a: 0) if isinstance(a, Unrelated) else None)
    overload_method(Unrelated, "sum")(lambda a: lambda a: 0)

Pair = collections.namedtuple("Pair", "a b")
LOG = [random.random()]
logger = logging.getLogger(__name__)
MEMO = {}
LOCK = threading.Lock()


class Refused(Exception):
    pass


@njit(cache=True)
def refuse(x):
    raise Refused("no")


def exception():
    try:
        refuse(1)
    except Refused as error:
        assert traceback.extract_tb(error.__traceback__)[-1].lineno == refuse.py_func.__code__.co_firstlineno + 2
    else:
        raise AssertionError("nothing was raised")


def named_tuple():
    assert type(njit(cache=True)(lambda x: Pair(x, x))(1)) is Pair


@njit(cache=True)
def count(n):
    for i in range(n):  # noqa: UP028 - Numba has no `yield from`
        yield i


def total(n):
    result = 0
    for i in count(n):
        result += i
    return result


def generator():
    assert list(count(3)) == [0, 1, 2]
    caller = njit(total)
    assert caller(4) == 6
    caller.recompile()  # against the loaded generator
    assert caller(4) == 6


@njit(cache=True)
def with_object_mode(x):
    with objmode(y="int64"):
        LOG.append(x)
        logger.debug("called")
        y = len(LOG)
    return y


@jit(cache=True, forceobj=True, looplift=False)
def all_object_mode():
    return LOG[0]


def object_mode():
    assert with_object_mode(5) == 2
    assert LOG[-1] == 5
    assert all_object_mode() == LOG[0]


def memoised(x): ...


@overload(memoised)
def _memoised(x):
    with LOCK:
        return MEMO.setdefault(str(x), lambda x: x)


@intrinsic
def counted(_, x):
    with LOCK:
        MEMO[len(MEMO)] = None
    return x(x), lambda context, builder, signature, args: args[0]


first_user = njit(cache=True)(lambda x: counted(memoised(x)))
second_user = njit(cache=True)(lambda x: counted(memoised(x)) + 1)


@njit(cache=True)
def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


@njit(cache=True)
def halvings(x):
    """Its first call has another type than the rest."""
    if x < 1:
        return 0
    return 1 + halvings(x / 2)


@njit(cache=True)
def inspected(x):
    return x * 0.5


def inspection():
    inspected(1.0)
    assert "fmul" in inspected.inspect_llvm(inspected.signatures[0])
    assert inspected.get_metadata(inspected.signatures[0])["pipeline_times"]


@njit(parallel=True, cache=True)
def parallel_sum(x):
    result = 0.0
    for i in prange(len(x)):
        result += x[i]
    return result


def threads():
    assert njit(cache=True)(lambda x: parallel_sum(x))(np.ones(9)) == 9


def without_a_file():
    scope = {}
    exec("def inner(n):\n    return [n, n]", scope)
    scope["inner"] = njit(scope["inner"])
    exec("def outer(n):\n    return inner(n)", scope)
    assert njit(cache=True)(scope["outer"])(1) == [1, 1]


@structref.register
class BoxType(types.StructRef):
    pass


class Box(structref.StructRefProxy):
    pass


structref.define_proxy(Box, BoxType, ["x"])
if "unrelated" in sys.argv:
    Box(1.5)  # leaves its constructor in the class


def struct():
    assert type(njit(cache=True)(lambda x: Box(x))(1)) is Box


twice = njit(cache=True)(lambda x: 2 * x)
cases = [
    *(exception, named_tuple, generator, inspection, object_mode, struct, threads, without_a_file),
    lambda: probe.check(first_user(1), 1),
    lambda: probe.check(second_user(1.0), 2),
    lambda: probe.check(halvings(4), 3),
    lambda: probe.check(factorial(5), 120),
    lambda: probe.check(njit(cache=True)(lambda: np.random.random() + random.uniform(0, 1) < 2)(), True),
    lambda: probe.check(njit(cache=True)(lambda f, x: f(x))(twice, 2), 4),
    lambda: probe.check(njit(cache=True)(lambda x, y=None: x in {"a", "b"})("a"), True),
    lambda: probe.check(njit(cache=True)(lambda n: literally(n))(3), 3),
    lambda: probe.check(njit(cache=True)(lambda x: x.sum() + x[0] * len(x))(np.ones(2)), 4),
]
random.Random(sys.argv[1]).shuffle(cases)
for run in cases:
    run()
