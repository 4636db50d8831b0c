"""Wraps Numba's private functions, all of them or none."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ... import barrier

_pending: list[tuple[Any, str, Any]] = []


def wraps(owner: Any, name: str, parameters: str = "") -> Callable[[Callable[..., Any]], None]:
    """The decorated function will be called in place of owner.name, behind the barrier, with its Call first."""
    original = getattr(owner, name)
    if parameters:
        code = getattr(original, "__wrapped__", original).__code__
        if code.co_varnames[1 : code.co_argcount] != tuple(parameters.split()):
            raise TypeError(f"{owner.__name__}.{name} takes other parameters")

    def register(wrapper: Callable[..., Any]) -> None:
        _pending.append((owner, name, barrier.guard("numba", original, wrapper)))

    return register


def sets(owner: Any, name: str, value: Any) -> None:
    _pending.append((owner, name, value))


def apply() -> None:
    while _pending:
        setattr(*_pending.pop())
