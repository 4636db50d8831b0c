"""Names each jitted function by the import that made it, so that a worker can find it again.

Its own name would not do: a factory makes many of one name, and a function with declared signatures is compiled before
its name is bound.
"""

from __future__ import annotations

import sys
import weakref
from collections import Counter
from types import FrameType
from typing import Any, NamedTuple

from numba.core.ccallback import CFunc
from numba.core.dispatcher import Dispatcher
from numba.np.ufunc.ufuncbuilder import UFuncDispatcher

from ...barrier import Call
from ..keys.session import session
from .wrapping import wraps


class Birth(NamedTuple):
    module: str  # whose import made it
    name: str  # of the Python function
    number: int  # how many of that name the import had made before; or -1, if it is the module's attribute of that name


known: weakref.WeakKeyDictionary[Any, Birth] = weakref.WeakKeyDictionary()  # by what a Request calls its compiler

_counts: Counter[tuple[str, str]] = Counter()


def install() -> None:
    def note(call: Call, self: Any, /, *args: Any, **keywords: Any) -> None:
        call(self, *args, **keywords)
        if not session.is_open and (module := importing_module()):
            compiler = self._compiler if isinstance(self, CFunc) else self
            name = str(getattr(compiler.py_func, "__qualname__", ""))
            known[compiler] = Birth(module, name, _counts[module, name])
            _counts[module, name] += 1

    for kind in (Dispatcher, UFuncDispatcher, CFunc):
        wraps(kind, "__init__")(note)


def importing_module() -> str:
    """The innermost that this thread is importing. A main script is run, and not imported."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code.co_name == "<module>" and getattr(frame.f_globals.get("__spec__"), "_initializing", False):
            return str(frame.f_globals["__spec__"].name)
        frame = frame.f_back
    return ""


def was_made(birth: Birth) -> bool:
    return birth.number >= 0 and _counts[birth.module, birth.name] > 0
