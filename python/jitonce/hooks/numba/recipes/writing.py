"""Describes a compile by the request that led to it. replay.py has a function for each kind of request."""

from __future__ import annotations

import marshal
import sys
from collections.abc import Sequence
from types import FrameType
from typing import Any

import numba
from numba.core.targetconfig import ConfigStack
from numba.core.types import Omitted
from numba.core.typing.templates import _OverloadFunctionTemplate

from ...barrier import catching
from ...client import Recipe
from ..keys.names import is_toolchain, name_of
from ..patching.subroutines import Subroutine
from ..tracing import callees, trace
from . import spelling
from .spelling import Unspellable

_MOST_EARLIER_CALLEES = 100


def write(compiler: Any, types: tuple[Any, Any], inherited: callees.Inherited, used: trace.Trace) -> Recipe:
    """`types` are those of the arguments, and the declared result or None."""
    needs = _needs(used)
    # A worker that compiled one of these helpers first would give it other options, and the job could use no caller.
    premises = [spelling.dumps((name, use.options), {}) for name, use in used.helpers.items() if not use.natural]
    with catching(Exception):  # without a body, a recipe still leads to those of its callees and helpers
        modules: dict[str, None] = {}
        if isinstance(compiler, Subroutine):
            request = _subroutine(compiler, types)
        else:
            request = _overload(compiler, modules) or _kernel(compiler, types, inherited, modules)
        body = body_of(request, modules, _earlier_callees(used, modules))
        return Recipe(body, list(modules), needs, premises)
    return Recipe("", [], needs, premises)


def body_of(request: tuple[Any, ...], modules: dict[str, None], earlier_callees: Sequence[str] = ()) -> str:
    return spelling.dumps((request, earlier_callees), modules)


def release() -> tuple[Any, ...]:
    """Numba's own code may be copied only between equals."""
    return numba.__version__, *sys.version_info[:2]


def name_of_template(template: Any) -> tuple[str, str]:
    return name_of(template.key), name_of(template._overload_func)


def _needs(used: trace.Trace) -> list[str]:
    """A part that has no entry, such as a failed attempt, stands for its own parts."""
    keys: dict[str, None] = {}
    parts, seen = list(used.parts.values()), {used.serial}
    for part in parts:
        if part.serial not in seen:
            seen.add(part.serial)
            if part.recipe_key:
                keys[part.recipe_key] = None
            else:
                parts += part.parts.values()
    return list(keys)


def _kernel(compiler: Any, types: Any, inherited: callees.Inherited, modules: dict[str, None]) -> tuple[Any, ...]:
    birth = spelling.birth_of(compiler)
    if trace.stack and is_toolchain(birth.module):  # it is a helper here, but would be a kernel in a worker
        raise Unspellable
    spelling.need(birth.module, modules)
    args = tuple(None if isinstance(arg, Omitted) else arg for arg in types[0])  # the worker takes today's default
    return "kernel", tuple(birth), args, types[1], inherited


def _overload(compiler: Any, modules: dict[str, None]) -> tuple[Any, ...] | None:
    """An overload's implementation is made on the spot, so its recipe is the question that the overload answered."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code is not _OverloadFunctionTemplate._build_impl.__code__:
        frame = frame.f_back
    if frame is None or (variables := frame.f_locals).get("disp") is not compiler:
        return None
    template = variables["self"]
    _, args, keywords, flags = variables["cache_key"]
    if "<locals>" in name_of(template.key) and template.key is not template._overload_func:
        raise Unspellable  # another overload has registered it, and a worker has not run that one
    for function in (template._overload_func, variables["disp"].py_func):
        module = function.__globals__.get("__name__")
        if module in sys.modules and not is_toolchain(module):  # generated code may have no module
            spelling.need(module, modules)
    return "overload", name_of_template(template), args, keywords, flags and flags._values


def _subroutine(subroutine: Subroutine, types: Any) -> tuple[Any, ...]:
    """It is a function inside one of Numba's lowerings, which no name leads to."""
    function, flags = subroutine.py_func, ConfigStack.top_or_none()
    code = release(), function.__globals__["__name__"], function.__qualname__, marshal.dumps(function.__code__, 2)
    values = function.__defaults__, [cell.cell_contents for cell in function.__closure__ or ()]
    return "subroutine", code, values, subroutine.locals, subroutine.targetoptions, *types, flags and flags._values


def _earlier_callees(used: trace.Trace, modules: dict[str, None]) -> list[str]:
    """The recipes of those that the process had compiled before, with the options of some other caller.

    A worker that compiled this on its own would give them this one's options, and the job could not use the result.
    """
    earlier = []
    for version, natural in used.callees.values():
        dispatcher = version.dispatcher()
        if not natural and version.types is not None and getattr(dispatcher, "_can_compile", False):
            with catching(Exception):
                own: dict[str, None] = {}
                earlier.append(body_of(_kernel(dispatcher, version.types, version.state.inherited, own), own))
                modules.update(own)
    return earlier[:_MOST_EARLIER_CALLEES]
