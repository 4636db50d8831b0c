"""Recursive calls, which Numba links by name once both ends exist.

It does so when a function calls itself with other argument types, or calls one that is still being compiled. The
caller's library then lacks the code that it calls, so its entry must bring that along, as *companions*.

When `even` calls `odd` and `odd` calls `even`, Numba compiles `odd` in the middle of `even`, with what it knows of
`even`'s types by then. Such an *inner* version of `odd` may differ from the one that a program gets by calling `odd`
first. It has no entry of its own: it is a companion in each entry that contains it.
"""

from __future__ import annotations

from typing import Any

from numba.core.codegen import RuntimeLinker
from numba.core.registry import cpu_target

from ...client import Uncachable
from . import trace

PREFIX = RuntimeLinker.PREFIX  # of the variable that holds the address of a function which is called by name
INNER = " inside a cycle"  # ends State.returns

_waiting: list[trace.Trace] = []  # of the inner functions in the outermost compile


def is_inner(used: trace.Trace) -> bool:
    """Whether its code, or code that it calls, calls a function that does not exist yet."""
    return not used.called_by_name <= cpu_target.target_context.codegen()._rtlinker._defined


def note_finished(result: Any, used: trace.Trace) -> None:
    """Code that calls this function by name depends on all that it depends on, as if it had linked it."""
    for waiting in _waiting:
        if result.fndesc.mangled_name in waiting.called_by_name:
            waiting.absorb_again(used)
    for companion in getattr(result.library, "companions", ()):
        if (other := trace.of(companion.library)) is not None:
            other.absorb_again(used)
    if not trace.stack:
        _waiting.clear()
    elif is_inner(used):
        _waiting.append(used)


def inner_results(used: trace.Trace) -> dict[str, Any]:
    results = [use.version.inner for use in used.callees.values() if use.version.inner is not None]
    return {result.fndesc.mangled_name: result for result in results}


def result_named(name: str, used: trace.Trace) -> Any:
    """The CompileResult that defines a function which the traced code calls by name."""
    if name in used.companions:
        return used.companions[name]
    for use in used.callees.values():
        for result in list(getattr(use.version.dispatcher(), "overloads", {}).values()):
            if result.fndesc.mangled_name == name:
                return result
    raise Uncachable("it recurses through an overload or a register_jitable function")
