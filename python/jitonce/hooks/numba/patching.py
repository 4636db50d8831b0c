"""Wraps Numba's private functions, all of them or none."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

_pending: list[tuple[Any, str, Callable[..., Any]]] = []


def wraps(owner: Any, name: str, parameters: str = "") -> Callable[[Callable[..., Any]], None]:
    """The decorated function will be called in place of owner.name, with the original as its first argument."""
    original = getattr(owner, name)
    if parameters:
        code = getattr(original, "__wrapped__", original).__code__
        if code.co_varnames[1 : code.co_argcount] != tuple(parameters.split()):
            raise TypeError(f"{owner.__name__}.{name} takes other parameters")

    def register(wrapper: Callable[..., Any]) -> None:
        @functools.wraps(original, updated=())
        def method(*args: Any, **keywords: Any) -> Any:
            return wrapper(original, *args, **keywords)

        _pending.append((owner, name, method))

    return register


def apply() -> None:
    while _pending:
        setattr(*_pending.pop())
