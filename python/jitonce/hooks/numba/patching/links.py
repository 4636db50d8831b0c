"""Notes what a library will need from any process that loads it: addresses, and functions that it calls by name."""

from __future__ import annotations

from typing import Any

from numba.core import codegen

from ...barrier import Call
from ..entries import addresses
from ..tracing import trace
from .wrapping import wraps


def install() -> None:
    @wraps(codegen.JITCodeLibrary, "_finalize_dynamic_globals")
    def name_addresses(call: Call, self: Any) -> None:
        call(self)
        addresses.make_unique(self)

    @wraps(codegen.JITCPUCodegen, "insert_unresolved_ref", "builder fnty name")
    def call_by_name(call: Call, self: Any, builder: Any, fnty: Any, name: str) -> Any:
        if trace.stack:
            trace.stack[-1].called_by_name.add(name)
        return call(self, builder, fnty, name)
