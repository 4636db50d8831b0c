"""changed_inputs.py VERSION [SEED]: every kernel returns VERSION, 1 or 2, each by way of another kind of input."""

import collections
import contextvars
import enum
import functools
import importlib
import operator
import os
import random
import struct
import sys
import types as python_types

import numpy as np
import probe
from numba import cfunc, guvectorize, literal_unroll, njit, objmode, stencil, types, vectorize
from numba.core.extending import lower_builtin, lower_cast, type_callable
from numba.experimental import jitclass, structref
from numba.extending import intrinsic, models, overload, overload_attribute, overload_method, register_jitable
from numba.extending import register_model

V = int(sys.argv[1])
os.environ["KERNEL_VERSION"] = str(V)
cases = {}


def case(*args):
    def register(function):
        cases[function.__name__] = functools.partial(njit(cache=True)(function), *args)

    return register


def module(name, text):
    path = probe.WORKDIR / f"{name}.py"
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    importlib.invalidate_caches()


sys.path.insert(0, str(probe.WORKDIR))
sys.dont_write_bytecode = True

ARRAY = np.array([0, V])
RECORDS = np.array([(0, V)], dtype=[("a", "i8"), ("b", "i8")])
DTYPE = np.dtype(f"i{V}")
Colour = enum.IntEnum("Colour", {"RED": V})
Point = collections.namedtuple("Point", "x y")
NESTED = (0, (Point(0, V), "text"))
settings = python_types.ModuleType("settings")
settings.inner = python_types.ModuleType("settings.inner")
settings.inner.K = V


@case()
def values():
    found = (ARRAY[1], RECORDS[0].b, np.zeros(1, DTYPE).itemsize, Colour.RED.value, NESTED[1][0].y)
    return sum(found) / len(found)


@case()
def module_in_a_variable():
    alias = settings
    return alias.inner.K


@case()
def in_an_inner_function():
    def inner():
        return settings.inner.K

    return inner()


@case()
def default_argument(x=V):
    return x


@case(np.zeros(1, dtype=[(name, "i1") for name in ("ab" if V == 1 else "ba")]))
def record_layout(records):
    records[0].a = 1
    return 1 if records.view(np.int8)[0] else 2


leaf = njit(lambda: V)
inlined = njit(inline="always")(lambda: V)
middle = njit(cache=True)(lambda: leaf() * inlined() // leaf())
add = vectorize(lambda x: x + V)
shifted = stencil(lambda a: a[0] + V)
jitable = register_jitable(lambda: V)


@case()
def callees():
    return middle()


@case(leaf)
def dispatcher_as_argument(function):
    return function()


@case((leaf,))
def dispatchers_in_a_tuple(functions):
    total = 0
    for function in literal_unroll(functions):
        total += function()
    return total


@case()
def ufunc_callee():
    return add(0)


@case(np.zeros(1))
def stencil_callee(x):
    return shifted(x)[0]


@case()
def jitable_callee():
    return jitable()


@intrinsic
def constant_intrinsic(_):
    return types.int64(), lambda context, *_: context.get_constant(types.int64, V)


def outer(): ...
def inner(): ...
def from_environment(): ...
def lazily_imported(): ...
def generated(): ...
def lowered(): ...
def make_metres(): ...


overload(inner)(lambda: lambda: constant_intrinsic())
overload(outer)(lambda: lambda: inner())
through_overloads = njit(cache=True)(lambda: outer())


@case()
def overload_within_an_overload():
    return outer()


@case()
def overload_that_an_earlier_compile_kept():
    return outer() + 0


@case()
def overload_within_a_cached_callee():
    return through_overloads()


@overload(from_environment)
def _from_environment():
    value = int(os.environ["KERNEL" + "_version".upper()])
    return lambda: value


@case()
def overload_that_reads_the_environment():
    return from_environment()


module("late", f"from numba.extending import overload\ndef stub(): ...\noverload(stub)(lambda: lambda: {V})\n")


@overload(lazily_imported, inline="always")
def _lazily_imported():
    from late import stub

    return lambda: stub()


@case()
def overload_that_imports_another():
    return lazily_imported()


@overload(generated)
def _generated():
    return eval(f"lambda: {V}", {})


@case()
def overload_that_generates_code():
    return generated()


def make_stub(value):
    def stub(): ...

    overload(stub)(lambda: lambda: value)
    return stub


one, other = make_stub(V), make_stub(3 - V)


@case()
def overload_of_a_local_function():
    return one() + 0 * other()


type_callable(lowered)(lambda _: lambda: types.int64)
lower_builtin(lowered)(lambda context, *_: context.get_constant(types.int64, V))


@case()
def low_level_extension():
    return lowered()


overload_method(types.Array, "version")(lambda array: lambda array: V)
overload_attribute(types.Array, "edition")(lambda array: lambda array: V)


@case(np.zeros(1))
def method(x):
    return x.version()


@case(np.zeros(1))
def attribute(x):
    return x.edition


@overload(operator.matmul)
def _integer_matmul(a, b):
    if isinstance(a, types.Integer):
        return lambda a, b: V


@case(0)
def operator_on_builtin_types(x):
    return x @ x


if V == 2:

    @overload(np.ptp, target="cpu")
    def _newcomer(a):
        return lambda a: 2.0


@case(np.arange(2.0))
def overload_that_was_not_there_before(x):
    return np.ptp(x)


class Metres(types.Type):
    pass


@register_model(Metres)
class MetresModel(models.PrimitiveModel):
    def __init__(self, manager, numba_type):
        super().__init__(manager, numba_type, manager[types.int8 if V == 1 else types.int16].get_value_type())


@lower_cast(Metres, types.int64)
def _width(context, builder, source, target, value):
    return context.get_constant(target, value.type.width // 8)


type_callable(make_metres)(lambda _: lambda: Metres("metres"))
lower_builtin(make_metres)(lambda context, builder, signature, _: context.get_constant_null(signature.return_type))
Metres.can_convert_to = lambda *_: sys.modules["numba"].core.typeconv.Conversion.safe
metres_as_integer = njit("i8()", cache=True)(lambda: make_metres())
cases["type_model"] = metres_as_integer


@jitclass([("x", types.int64)])
class Counter:
    def __init__(self):
        self.x = 0

    def version(self):
        return self.x + V


@case()
def jitclass_inside():
    return Counter().version()


@case(Counter())
def jitclass_as_argument(counter):
    return counter.version()


@structref.register
class BoxType(types.StructRef):
    pass


class Box(structref.StructRefProxy):
    pass


structref.define_proxy(Box, BoxType, ["x"])
overload_method(BoxType, "version")(lambda box: lambda box: box.x + V)


@case(0)
def structref_method(x):
    return Box(x).version()


@guvectorize(["void(i8[:], i8[:])"], "(n)->()", cache=True)
def gufunc(x, out):
    out[0] = V


cases["gufunc"] = lambda: gufunc(np.zeros(1, int))
cases["vectorize"] = lambda: vectorize(["i8(i8)"], cache=True)(lambda x: x + V)(0)
cases["cfunc"] = lambda: cfunc("i8()", cache=True)(lambda: V).ctypes()
cases["locals"] = lambda: njit(cache=True, locals={"y": types.int8 if V == 1 else types.int16})(narrow)(257) // 256 + 1


def narrow(x):
    y = x
    return y


module("site-packages/vendor", f"K = {V}\n")
module("site-packages/optional", f"K = {V}\n")
sys.path.insert(0, str(probe.WORKDIR / "site-packages"))
vendor = importlib.import_module("vendor")


@case()
def installed_module_in_a_variable():
    alias = vendor
    return alias.K


def intrinsic_case(read):
    @intrinsic
    def reading(_):
        return types.int64(), lambda context, *_: context.get_constant(types.int64, read())

    cases[read.__name__] = njit(cache=True)(lambda: reading())


@intrinsic_case
def intrinsic_that_imports_a_package():
    import optional

    return optional.K


VARIABLE = "KERNEL_VERSION"
LAYOUT = struct.Struct(f"{V}b")
CURRENT = contextvars.ContextVar("current", default=V)


@intrinsic_case
def intrinsic_that_reads_the_environment():
    return int(os.environ[VARIABLE])


@intrinsic_case
def intrinsic_that_reads_a_struct():
    return LAYOUT.size


@intrinsic_case
def intrinsic_that_reads_a_context_variable():
    return CURRENT.get()


RESULT = types.float32 if V == 1 else types.float64


@case()
def object_mode_type():
    with objmode(y=RESULT):
        y = 0.1
    return 1 + (y == 0.1)


@case()
def global_inside_object_mode():
    with objmode(y="int64"):
        y = V
    return y


@case()
def global_after_object_mode():
    with objmode(y="int64"):
        y = 0
    return y + V


order = sorted(cases)
random.Random(sys.argv[-1]).shuffle(order)
stale = [name for name in order if cases[name]() != V]
if stale:
    raise SystemExit(f"{len(stale)} of {len(cases)} stale: {' '.join(stale)}")
