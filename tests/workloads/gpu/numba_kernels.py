"""Kernels that each reach a number in another way. usage: NUMBER GROUP...

For each it prints the numbers that are in its PTX, and whether NVVM was called for it. It launches them too, but a
stand-in for the driver runs nothing.
"""

import collections
import operator
import re
import sys
import types
import warnings

import numba
import numpy as np
from numba import cuda
from numba.cuda.cudadrv import nvvm

if hasattr(cuda, "__version__"):  # the numba-cuda package
    from numba.cuda.extending import intrinsic, overload, register_jitable
else:
    from numba.extending import intrinsic, overload, register_jitable

warnings.simplefilter("ignore")
NUMBER = int(sys.argv[1])
calls = []
own_compile = nvvm.compile_ir if hasattr(nvvm, "compile_ir") else nvvm.llvm_to_ptx
setattr(nvvm, own_compile.__name__, lambda *args, **options: calls.append(1) or own_compile(*args, **options))


def report(kernel):
    calls.clear()
    kernel[1, 1](cuda.to_device(np.zeros(1, np.int64)))
    how = "compiled" if calls else "loaded"
    code = "".join(re.sub(r"//.*|\.(file|loc).*", "", ptx) for ptx in kernel.inspect_asm().values())
    print(kernel.__name__, ",".join(sorted(set(re.findall(r"\b700\d\b", code)))), how, flush=True)


kernel = cuda.jit(cache=True)
settings = types.ModuleType("settings")
settings.number = NUMBER
COLUMN = np.full((2, 2), NUMBER)[:, 0]  # on the CPU, an array that is not contiguous is read in place
Pair = collections.namedtuple("Pair", "a b")
PAIR = Pair(NUMBER, 0)


@cuda.jit(device=True)
def on_device():
    return NUMBER


@numba.njit
def on_host():
    return NUMBER


@register_jitable
def jitable():
    return NUMBER


def overloaded():
    pass


@overload(overloaded, target="cuda")
def _():
    number = NUMBER
    return lambda: number


@intrinsic
def lowered(context):
    return numba.int64(), lambda context, builder, signature, args: context.get_constant(numba.int64, NUMBER)


def reached():
    number = NUMBER

    @kernel
    def a_global(out):
        out[0] = NUMBER

    @kernel
    def a_closure(out):
        out[0] = number

    @kernel
    def an_attribute(out):
        out[0] = settings.number

    @kernel
    def a_module_in_a_variable(out):
        module = settings
        out[0] = module.number

    @kernel
    def an_array(out):
        out[0] = COLUMN[0]

    @kernel
    def a_named_tuple(out):
        out[0] = PAIR.a

    @kernel
    def a_device_function(out):
        out[cuda.grid(1)] = on_device()

    @kernel
    def a_host_function(out):
        out[0] = on_host()

    @kernel
    def a_jitable_function(out):
        out[0] = jitable()

    @kernel
    def an_overload(out):
        out[0] = overloaded()

    @kernel
    def an_intrinsic(out):
        out[0] = lowered()

    @kernel
    def shared_memory(out):
        block = cuda.shared.array(4, numba.int64)
        block[cuda.threadIdx.x] = 1
        cuda.syncthreads()
        cuda.atomic.add(out, 0, block[0] + NUMBER)

    for name, each in list(locals().items()):
        if name != "number":
            report(each)


def general():
    @overload(operator.matmul, target="cuda")
    def _(left, right):
        return lambda left, right: NUMBER

    @kernel
    def an_operator(out):
        out[0] = out[0] @ 1

    report(an_operator)


def one():
    @kernel
    def unchanged(out):
        out[0] = 7000

    report(unchanged)


def rebound():
    """Numba keeps the device function as it first compiled it, so the second kernel has the old number."""
    global NUMBER

    @cuda.jit
    def first(out):
        out[0] = on_device()

    NUMBER, later = 7009, NUMBER
    report(first)
    NUMBER = later
    second()


def restored(*, changes=True):
    """The device function has code for two types. That for floats was compiled while the number was another."""
    global NUMBER

    @cuda.jit(device=True)
    def of_any_type(x):
        return NUMBER

    @kernel
    def second(out):
        out[0] = of_any_type(0.5)

    @cuda.jit
    def first(out, x):
        out[0] = of_any_type(x)

    if changes:
        first.compile("void(int64[::1], int64)")
        NUMBER, later = 7009, NUMBER
        first.compile("void(int64[::1], float64)")
        NUMBER = later
    report(second)


def never_changed():
    restored(changes=False)


def called():
    """A kernel may also serve as a device function."""

    @kernel
    def callee(out):
        out[0] = NUMBER

    @cuda.jit
    def caller(out):
        callee(out[::2])

    report(callee)
    report(caller)


def stacked():
    """One function lowers two signatures."""
    if hasattr(cuda, "__version__"):
        from numba.cuda.extending import lower_builtin, type_callable
    else:
        from numba.extending import lower_builtin, type_callable

    def number(x):
        pass

    type_callable(number)(lambda context: lambda x: numba.int64)

    @lower_builtin(number, numba.types.Integer)
    @lower_builtin(number, numba.types.Float)
    def _(context, builder, signature, args):
        return context.get_constant(numba.int64, NUMBER)

    @kernel
    def a_lowering(out):
        out[0] = number(1)

    report(a_lowering)


def large():
    """The array is only within reach, as a package's data set may be."""
    settings.data = np.broadcast_to(np.int8(0), 2**25 + 1)

    @kernel
    def a_module_in_a_variable(out):
        module = settings
        out[0] = module.number

    report(a_module_in_a_variable)


def second():
    @kernel
    def second(out):
        out[0] = on_device()

    report(second)


for group in sys.argv[2:]:
    globals()[group]()
