"""Requests that neither wait nor are waited for: for work whose end a hook cannot see, or that may need its peers."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from . import client

T = TypeVar("T")


def fetch(key: client.Key, load: Callable[[bytes], T]) -> T | None:
    """What `load` makes of the entry, if there is one that loads."""
    with client.get(key, hold=0) as ticket:
        if loaded := ticket.try_load(load):
            return loaded[0]
        ticket.skip()
        return None


def offer(key: client.Key, entry: bytes) -> None:
    """Publish the entry, unless a peer has been quicker."""
    with client.get(key, hold=0) as ticket:
        if ticket.entry is None:
            ticket.put(entry)
        else:
            ticket.skip()
