"""A loaded kernel lacks what inspect_llvm() and its kin show, so they get a compile of their own to look at."""

from __future__ import annotations

from typing import Any

from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher

from ..barrier import Call
from . import trace
from .patching import wraps

_METHODS = (
    *("get_annotation_info", "get_metadata", "inspect_asm", "inspect_cfg", "inspect_disasm_cfg", "inspect_llvm"),
    *("inspect_types", "parallel_diagnostics"),
)


def install() -> None:
    for name in _METHODS:
        if hasattr(Dispatcher, name):
            wraps(Dispatcher, name)(_inspect)


def _inspect(call: Call, self: Any, *args: Any, **keywords: Any) -> Any:
    call.enter(global_compiler_lock)
    loaded = {types: result for types, result in self.overloads.items() if _is_loaded(result)}
    call.defer(lambda: self.overloads.update(loaded))
    self.overloads.update({types: _compiled(self, result) for types, result in loaded.items()})
    return call(self, *args, **keywords)


def _is_loaded(result: Any) -> bool:
    return result.metadata is None and trace.of(result.library) is not None


def _compiled(dispatcher: Any, loaded: Any) -> Any:
    kept = vars(loaded.library)
    if "_jitonce_compiled" not in kept:
        kept["_jitonce_compiled"] = dispatcher._compiler.compile(loaded.signature.args, loaded.signature.return_type)
    return kept["_jitonce_compiled"]
