"""Requests that neither wait nor are waited for: for work whose end a hook cannot see, or that may need its peers."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from .tickets import Key, get

T = TypeVar("T")


def fetch(key: Key, load: Callable[[bytes], T]) -> T | None:
    """What `load` makes of the entry, if there is one that loads."""
    ticket = get(key, hold=0)
    if loaded := ticket.try_load(load):
        return loaded[0]
    ticket.skip()
    return None


def offer(key: Key, entry: bytes) -> None:
    """Publish the entry, unless a peer has been quicker."""
    ticket = get(key, hold=0)
    if ticket.entry is None:
        ticket.put(entry)
    else:
        ticket.skip()
