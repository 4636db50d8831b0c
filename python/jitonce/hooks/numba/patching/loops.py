"""Shares the loops that Numba builds around the kernel of a ufunc or a gufunc.

A loop calls one particular compile of its kernel by name, so that name is its key.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from numba.core.caching import NullCache
from numba.core.compiler_lock import global_compiler_lock
from numba.np.ufunc import parallel, ufuncbuilder, wrappers

from ... import client
from ...barrier import Call
from ..entries import code
from ..keys import parts
from ..tracing import trace
from .wrapping import wraps


def install() -> None:
    @wraps(wrappers._GufuncWrapper, "build")
    def gufunc_loop(call: Call, self: Any) -> Any:
        if self.is_parfors or not client.handles("numba"):  # a parfor's loop is part of its function
            return call(self)
        call.replace(self, "cache", NullCache())
        layout = f"{type(self).__name__} {self.sin} {self.sout}"
        loop = _once(call, self.library, self.env, self.fndesc.mangled_name, layout, lambda: call(self))
        trace.attach(loop.library, trace.of(self.library))  # compiled code can call a gufunc
        return loop

    @wraps(ufuncbuilder, "build_ufunc_wrapper", "context fname signature objmode cres")
    def ufunc_loop(call: Call, library: Any, context: Any, fname: str, signature: Any, objmode: bool, cres: Any) -> Any:
        def build() -> Any:
            return call(library, context, fname, signature, objmode, cres)

        return _once(call, library, cres.environment, fname, f"ufunc {signature} {objmode}", build)

    @wraps(parallel, "build_gufunc_kernel", "ctx info sig inner_ndim")
    def threaded_loop(call: Call, library: Any, ctx: Any, info: Any, sig: Any, inner_ndim: int) -> Any:
        def build() -> Any:
            return call(library, ctx, info, sig, inner_ndim)

        return _once(call, library, info.env, info.name, f"threads {sig} {inner_ndim}", build)


def _once(call: Call, kernel: Any, environment: Any, symbol: str, layout: str, build: Callable[[], Any]) -> Any:
    used = trace.of(kernel)
    if used is None or not used.shared_as or not client.handles("numba"):
        return build()

    def load(entry: bytes) -> Any:
        name, library = code.load_loop(entry)
        trace.attach(library, used)
        return wrappers._wrapper_info(library=library, env=environment, name=name)

    def build_for_storing() -> Any:
        loop = build()
        loop.library.enable_object_caching()
        trace.attach(loop.library, used)
        return loop

    key = client.Key("numba-wrapper", used.shared_as, {"kernel": symbol, "layout": layout, **parts.toolchain_parts()})
    call.enter(global_compiler_lock)
    return client.once(
        key, load=load, build=build_for_storing, dump=lambda loop: code.dump_loop(loop.name, loop.library)
    )
