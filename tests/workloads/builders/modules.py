"""modules.py RUNTIME NUMBER [COUNT]: builds COUNT modules that compute from NUMBER, and prints their results.

Each adds the value of N, from number.h in the working directory. The working directory also takes any source files.
"""

import ctypes
import functools
import importlib
import os
import sys
from pathlib import Path

HEADER = os.path.abspath("number.h")


def with_pyximport(n):
    import pyximport

    pyximport.install(language_level=3)
    source = Path(f"piece{n}.pyx")
    if not source.exists():
        draft = Path(f"draft{os.getpid()}")
        draft.write_text(f'cdef extern from "{HEADER}":\n    int N\ndef k():\n    return {n} + N\n')
        draft.replace(source)
        importlib.invalidate_caches()
    return importlib.import_module(source.stem).k()


def with_inline(n):
    import cython

    one = 1  # noqa: F841 - the snippet finds it in this frame
    return cython.inline(f'cdef extern from "{HEADER}":\n    int N\nreturn one * {n} + N', quiet=True)


def with_autowrap(n):
    import sympy
    from sympy.utilities.autowrap import autowrap

    x = sympy.Symbol("x")
    flags = ["-include", HEADER, "-DM_PI=N"]  # math.h does not define it in C99
    return round(autowrap(x * n + sympy.pi, backend="cython", extra_compile_args=flags)(1))


def with_codepy(n):
    from codepy.jit import compile_from_string
    from codepy.toolchain import GCCToolchain

    empty = {name: [] for name in ("libraries", "include_dirs", "library_dirs", "defines", "undefines")}
    toolchain = GCCToolchain(cc="gcc", cflags=["-O2", "-g", "-fPIC"], ldflags=["-shared"], so_ext=".so", **empty)
    source = f'#include <math.h>\n#include "{HEADER}"\nint k(void) {{ return {n} + N; }}'
    return ctypes.CDLL(compile_from_string(toolchain, "k", source, "k.c")[2]).k()


def with_devito(n):
    from devito import Eq, Function, Grid, Operator
    from devito.symbolics import DefFunction

    field = Function(name="field", grid=Grid(shape=(4, 4)))
    operator = Operator(Eq(field, DefFunction("shift", (field + n,))))
    operator._compiler.cflags += ["-include", HEADER, "-Dshift(x)=(x + N)"]
    operator.apply()
    return round(float(field.data[0, 0]))


@functools.cache
def pytensor_operation():
    from pytensor.graph.basic import Apply
    from pytensor.link.c.op import COp

    global AddN  # PyTensor pickles its keys

    class AddN(COp):
        __qualname__, __props__ = "AddN", ()

        def make_node(self, x):
            return Apply(self, [x], [x.type()])

        def perform(self, *_):
            raise NotImplementedError

        def c_headers(self, **_):
            return [f'"{HEADER}"']

        def c_code(self, node, name, inputs, outputs, sub):
            return f"{outputs[0]} = {inputs[0]} + N;"

        def c_code_cache_version(self):
            return (1,)

    return AddN()


def with_pytensor(n):
    import pytensor
    import pytensor.tensor as pt

    x = pytensor.scalar.float64()
    y = pt.tensor_from_scalar(pytensor_operation()(x))
    return round(float(pytensor.function([x], (y + n * pt.tanh(y)).sum(), mode="CVM")(0)))


def with_dace(n):
    import dace

    sdfg = dace.SDFG(f"piece{n}")
    sdfg.add_array("out", [1], dace.int32)
    sdfg.append_global_code(f'#include "{HEADER}"')
    state = sdfg.add_state()
    tasklet = state.add_tasklet("add", {}, {"o"}, f"o = {n} + N;", language=dace.Language.CPP)
    state.add_edge(tasklet, "o", state.add_write("out"), None, dace.Memlet("out[0]"))
    out = dace.ndarray([1], dace.int32)
    sdfg(out=out)
    return int(out[0])


def with_ffcx(n):
    import basix.ufl
    import ufl
    from ffcx.codegeneration.jit import compile_forms

    mesh = ufl.Mesh(basix.ufl.element("Lagrange", "interval", 1, shape=(1,)))
    space = ufl.FunctionSpace(mesh, basix.ufl.element("Lagrange", "interval", 1))
    form = n * ufl.TrialFunction(space) * ufl.TestFunction(space) * ufl.dx
    return compile_forms([form], cache_dir=Path.home() / ".cache/fenics", timeout=5)[0][0].rank


if __name__ == "__main__":
    sys.path.insert(0, os.getcwd())
    runtime, first, count = globals()[f"with_{sys.argv[1]}"], int(sys.argv[2]), int((sys.argv[3:] or [1])[0])
    print(*[runtime(n) for n in range(first, first + count)])
