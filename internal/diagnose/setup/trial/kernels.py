"""The kernels that `jitonce doctor` tries. Its arguments are a function here, a directory, and modules to import.

Each kernel sums the squares of the numbers below 10. One that has nothing to compile for returns None.
"""

from __future__ import annotations

import importlib
import os
import sys
from typing import Any


def doctor() -> int:
    """Stand in for a runtime, so that the hooks and the agent are tried even where there is none."""

    def build() -> int:
        return sum(i * i for i in range(10))

    if "_jitonce" not in sys.modules:
        print(f"\nremark: {why_no_hooks()}")
        return build()
    client = sys.modules["_jitonce"].load("client")
    return int(client.once(client.Key("doctor", "kernel", {}), load=int, build=build, dump=lambda n: b"%d" % n))


def why_no_hooks() -> str:
    hooks = os.environ.get("JITONCE_INTERNAL_HOOKS")
    if sys.flags.ignore_environment:
        return "it runs with -I or -E, which ignore PYTHONPATH"
    if sys.flags.no_site:
        return "it runs with -S, which skips sitecustomize"
    if not hooks:
        return "jitonce's variables do not reach it"
    if hooks not in sys.path:
        return "it replaces PYTHONPATH"
    return f"{getattr(sys.modules.get('sitecustomize'), '__file__', 'another module')} hides jitonce's sitecustomize"


def numba() -> int:
    from numba import njit

    def kernel(count: int) -> int:
        total = 0
        for i in range(count):
            total += i * i
        return total

    return int(njit(cache=os.environ.get("JITONCE_NUMBA") == "marked")(kernel)(10))


def jax() -> int:
    import jax
    import numpy

    def kernel(x: Any) -> Any:
        return (x * x).sum()

    return int(jax.jit(kernel)(numpy.arange(10, dtype=numpy.int32)))


def pocl() -> int | None:
    import numpy
    import pyopencl as cl

    try:
        platforms = [platform for platform in cl.get_platforms() if "Portable Computing Language" in platform.name]
        cpus = [device for platform in platforms for device in platform.get_devices(cl.device_type.CPU)]
    except cl.Error:  # OpenCL reports an empty list as an error
        return None
    if not cpus:
        return None
    context = cl.Context(cpus[:1])
    queue, squares = cl.CommandQueue(context), numpy.zeros(10, numpy.int32)
    buffer = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, squares.nbytes)
    source = "__kernel void square(__global int *out) { int i = get_global_id(0); out[i] = i * i; }"
    cl.Program(context, source).build().square(queue, squares.shape, None, buffer)
    cl.enqueue_copy(queue, squares, buffer)
    return int(squares.sum())


def nothing() -> None:
    """The imports were the whole trial."""


def import_hooked(modules: list[str]) -> None:
    """The list covers all versions of a runtime, so some may be missing, but not all."""
    missing = []
    for name in modules:
        try:
            importlib.import_module(name)
        except ModuleNotFoundError as error:
            missing.append(error)
            if not f"{name}.".startswith(f"{error.name}.") or len(missing) == len(modules):
                raise


def main(function: str, directory: str, *modules: str) -> None:
    # Runtimes leave files in all of these. They change only now, since they also choose the Python and its packages.
    os.chdir(directory)
    os.environ.update(HOME=directory, XDG_CACHE_HOME=directory, XDG_CONFIG_HOME=directory, TMPDIR=directory)
    import_hooked(list(modules))
    print(f"\nanswer: {globals()[function]()}")


if __name__ == "__main__":
    main(*sys.argv[1:])
