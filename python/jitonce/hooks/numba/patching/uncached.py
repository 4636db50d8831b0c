"""Counts the compiles that a call from Python sets off, and for which Numba consults no cache."""

from __future__ import annotations

from typing import Any

from numba.core.dispatcher import LiftedLoop
from numba.stencils.stencil import StencilFunc

from ... import client
from ...barrier import Call
from ..keys.names import name_of
from ..keys.session import session
from .wrapping import wraps


def install() -> None:
    @wraps(LiftedLoop, "compile", "sig")
    def compile_loop(call: Call, self: Any, sig: Any) -> Any:
        if client.handles("numba") and not (type(sig) is tuple and sig in self.overloads):
            client.bypass("numba", name_of(self.func_ir.func_id.func), "it is a loop of a function in object mode")
        return call(self, sig)

    @wraps(StencilFunc, "_stencil_wrapper")
    def compile_stencil(call: Call, self: Any, *args: Any) -> Any:
        if client.handles("numba") and not session.is_open:  # otherwise it is a part of its caller
            name = name_of(self.kernel_ir.func_id.func)
            client.bypass("numba", name, "Numba compiles a stencil at each call from Python")
        return call(self, *args)
