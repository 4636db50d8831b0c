"""Shares the kernels of `@cuda.jit(cache=True)`, for Numba's built-in CUDA target and for the numba-cuda package.

An entry is what Numba's own cache would keep: the kernel's LLVM IR, PTX and cubin. The key is much wider than Numba's.

lookup.py      takes the place of the kernel's cache for one compile
inputs.py      the parts of a key that come from the program, and whether earlier compiles still agree with them
describing.py  how values look to the CUDA target, on top of numba/keys
extensions.py  what the program has registered with that target
toolkit.py     the parts of a key that name the GPU and the compilers
"""

from __future__ import annotations

import sys
from typing import Any

from .. import client, load
from ..barrier import Call, calls, for_program, wraps

TITLE = "Numba's CUDA target"


def install(dispatcher: Any) -> None:
    if not hasattr(dispatcher, "CUDACache"):
        return  # the simulator compiles nothing
    # They are imported here, so that `stand_aside` is still at hand if one of them cannot be.
    inputs, lookup = load("numba_cuda.inputs"), load("numba_cuda.lookup")
    inputs.history.is_whole = dispatcher.cuda_target._targetctx is None

    @wraps("numba_cuda", dispatcher.CUDADispatcher, "compile")
    def compile_kernel(call: Call, self: Any, sig: Any) -> Any:
        if client.handles("numba"):
            call.enter(dispatcher.global_compiler_lock)  # the built-in target takes it only later
            args = tuple(for_program(dispatcher.sigutils.normalize_signature, sig)[0])
            if isinstance(self._cache, (dispatcher.CUDACache, lookup.Lookup)):  # compiles can nest
                call.replace(self, "_cache", lookup.Lookup(call, self, args))
            elif self._can_compile and args not in self.overloads:
                client.bypass(
                    lookup.RUNTIME, lookup.name_of(self.py_func), "CUDA kernels are kept only with cache=True"
                )
        return call(self, sig)

    @wraps("numba_cuda", dispatcher.CUDADispatcher, "recompile")
    def recompile(call: Call, self: Any) -> None:
        if client.handles("numba"):
            call.enter(dispatcher.global_compiler_lock)
            call.replace(self, "_cache", lookup.NullCache())
        call(self)

    @wraps("numba_cuda", dispatcher.CUDACompiler, "_compile_core")
    def run_pipeline(call: Call, self: Any) -> Any:
        """Every compile for the GPU passes here, under the compiler lock, whether or not it is to be cached."""
        around = (each.state for each in calls() if isinstance(each.state, inputs.Inputs))
        call.state = next(around, None) or inputs.Inputs()
        inputs.history.note(call.state, self.state.func_id.func, tuple(self.state.args))
        return call(self)


def stand_aside() -> None:
    """The barrier calls this when a hook has failed. Processes that share Numba's own cache damage it."""
    cache = sys.modules["numba.cuda.dispatcher"].CUDACache
    for name in ("load_overload", "save_overload"):
        setattr(cache, name, _unless_handled(getattr(cache, name)))


def _unless_handled(method: Any) -> Any:
    return lambda *args, **keywords: None if client.handles("numba") else method(*args, **keywords)
