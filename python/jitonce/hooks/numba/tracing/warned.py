"""Records the warnings of a compile, and shows them again when it is loaded.

They are recorded as they are issued, before any filter, because the process that loads may have other filters.
Numba catches warnings around parts of a compile, and issues them again with the line of the call. So a trace records
only those that are issued under the very list of filters with which its compile began.
"""

from __future__ import annotations

import re
import sys
import warnings
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple, TypeVar

from numba.core.compiler_lock import global_compiler_lock

from ...barrier import Call, catching, guard
from ...client import Uncachable
from ..keys.names import module_name
from . import trace

T = TypeVar("T")

_BARRIER_FRAMES = 3  # between the code that warns and the real warnings.warn
_COLOUR = re.compile("\x1b\\[[0-9;]*m")


class Issued(NamedTuple):
    category: type[Warning]
    text: str
    attributes: dict[str, Any]  # of the instance
    filename: str
    line: int
    module: str | None  # whose filters and registry apply; None if the file's name decides


_seen: set[tuple[type[Warning], str]] = set()  # that this process has issued, in a compile or in a load


def listen(call: Call) -> None:
    """Record warnings until the call ends."""
    call.replace(warnings, "warn", guard("numba", warnings.warn, _warn))
    call.replace(warnings, "warn_explicit", guard("numba", warnings.warn_explicit, _warn_explicit))


def present_filters() -> Any:
    return getattr(warnings, "_get_filters", lambda: warnings.filters)()


def quietly(function: Callable[..., T], /, *args: Any, **keywords: Any) -> T:
    """Call a function, and drop its warnings. The listener looks for this frame on the stack."""
    return function(*args, **keywords)


def of(used: trace.Trace) -> tuple[list[Issued], list[Issued]]:
    """The warnings of this compile, and those of the earlier compiles whose code it links."""
    earlier = [warning for serial, issued in used.warnings.items() if serial < used.serial for warning in issued]
    return used.warnings.get(used.serial, []), list({_identity(warning): warning for warning in earlier}.values())


def show_again(own: list[Issued], earlier: list[Issued], loaded: trace.Trace, *, quietly: bool) -> None:
    """Numba warns about a callee or a helper only when it first compiles it, which it may have done here already."""
    with catching(Warning) as caught:
        for warning in () if quietly else own:
            _issue(warning)
        for warning in () if quietly else earlier:
            if _identity(warning) not in _seen:
                _issue(warning)
    if caught.error is not None:
        raise Uncachable("the program has made an error of a warning that its compile gives")
    if own or earlier:
        loaded.warnings[loaded.serial] = own + earlier


def _issue(warning: Issued) -> None:
    message = warning.category.__new__(warning.category)  # its __init__ would format the text a second time
    message.args = (warning.text,)
    vars(message).update(warning.attributes)
    scope: dict[str, Any] = {}
    if warning.module is not None:
        namespace = getattr(sys.modules.get(warning.module), "__dict__", {})
        scope = {"module": warning.module, "registry": namespace.setdefault("__warningregistry__", {})}
    warnings.warn_explicit(message, warning.category, warning.filename, warning.line, **scope)


def _warn(call: Call, message: Any, category: Any = None, stacklevel: int = 1, *more: Any, **keywords: Any) -> None:
    level = max(stacklevel, 1)
    frame = sys._getframe(2)
    for _ in range(level - 1):
        frame = frame.f_back or frame
    place = (frame.f_code.co_filename, frame.f_lineno, module_name(frame.f_globals.get("__name__")))
    traces = _record(message, category or UserWarning, *place)
    if traces is not None:
        call.defer(lambda: _refuse_if_raised(call, traces))
        call(message, category, level + _BARRIER_FRAMES, *more, **keywords)


def _warn_explicit(
    call: Call, message: Any, category: Any, filename: str, lineno: int, *more: Any, **named: Any
) -> None:
    traces = _record(message, category, filename, lineno, more[0] if more else named.get("module"))
    if traces is not None:
        call.defer(lambda: _refuse_if_raised(call, traces))
        call(message, category, filename, lineno, *more, **named)


def _record(message: Any, category: Any, filename: str, line: int, module: str | None) -> list[trace.Trace] | None:
    """Return the traces of this thread's compiles, or None if the warning is to be dropped."""
    if not global_compiler_lock.is_locked():  # by this thread
        return []
    if not isinstance(message, Warning):
        with catching(Exception):  # `warn` will raise it again
            message = category(message)
    if isinstance(message, Warning):
        warning = Issued(type(message), str(message), dict(vars(message)), filename, line, module)
        if _is_quiet():
            return None
        _seen.add(_identity(warning))
        for used in trace.stack:
            if used.filters is present_filters():
                used.warnings.setdefault(used.serial, []).append(warning)
    return list(trace.stack)


def _refuse_if_raised(call: Call, traces: list[trace.Trace]) -> None:
    """Numba may catch the error and choose another implementation, which a process with other filters would not."""
    for used in traces if call.raised else ():
        used.refuse("the program made an error of a warning during the compile")


def _is_quiet() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code is not quietly.__code__:
        frame = frame.f_back
    return frame is not None


def _identity(warning: Issued) -> tuple[type[Warning], str]:
    """Numba adds colour to a warning's text each time that it issues it again."""
    return warning.category, _COLOUR.sub("", warning.text)
