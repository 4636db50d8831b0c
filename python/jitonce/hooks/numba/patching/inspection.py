"""Lets a program look at a dispatcher whose results were loaded, or only promised, as if they had been compiled."""

from __future__ import annotations

from typing import Any

from numba.core.dispatcher import Dispatcher

from ...barrier import Call
from ..entries import signatures
from ..entries.loaded import LoadedResult
from .wrapping import sets, wraps


def install() -> None:
    sets(Dispatcher, "overloads", signatures.Overloads())

    @wraps(Dispatcher, "disable_compile")
    def disable_compile(call: Call, self: Any, *args: Any, **keywords: Any) -> None:
        signatures.keep_promises(self)
        call(self, *args, **keywords)

    @wraps(Dispatcher, "_callback_add_timer", "duration cres lock_name")
    def add_timer(call: Call, self: Any, duration: float, cres: Any, lock_name: str) -> None:
        if not isinstance(cres, LoadedResult):  # a look at its metadata would compile it
            call(self, duration, cres, lock_name)
