"""For runtimes whose compile function calls out to a cache: first to load, later to save.

A cache alone never sees a compile fail, so it cannot hold a lease. Wrapping the compile function gives the lease its
end, and tells whether a loaded entry worked.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from .. import barrier
from .channels import handles
from .tickets import Key, Ticket, get

T = TypeVar("T")


class Lookup:
    """The one cache request of one call to a compile function."""

    def __init__(self, call: barrier.Call, args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        self._call, self._args, self._keywords = call, args, keywords
        self._ticket: Ticket | None = None
        self._saved: bytes | None = None

    def argument(self, name: str) -> Any:
        """What the compile function was given for a parameter; None if nothing."""
        return inspect.signature(self._call.original).bind(*self._args, **self._keywords).arguments.get(name)

    def load(self, key: Key) -> bytes | None:
        """The entry, or None if this call must compile it."""
        if self._ticket is None:
            self._ticket = get(key, until=self._call)
        return self._ticket.entry

    def unpack(self, key: Key, unpack: Callable[[bytes], T]) -> T | None:
        """Like `load`, where the hook must first turn the entry into what the runtime expects of its cache."""
        while (entry := self.load(key)) is not None:
            with barrier.catching(Exception) as caught:
                return unpack(entry)
            assert self._ticket is not None and caught.error is not None
            self._ticket.load_failed(caught.error)
        return None

    def save(self, entry: bytes) -> None:
        """Publish the entry once the call has returned."""
        self._saved = entry

    def run(self) -> Any:
        result = self._call_past_bad_entries()
        if self._ticket is not None and not barrier.has_failed(self._call.runtime):
            if self._ticket.entry is not None:
                self._ticket.loaded()
            elif self._saved is not None:
                self._ticket.put(self._saved)
        return result

    def _call_past_bad_entries(self) -> Any:
        """The runtime loads the entry inside its compile function, so there a bad entry raises like a bad kernel."""
        while True:
            try:
                return self._call(*self._args, **self._keywords)
            except Exception as error:
                if self._ticket is None or self._ticket.entry is None or barrier.is_from_signal_handler(error):
                    raise
                self._ticket.load_failed(error)


def around(runtime: str, owner: Any, name: str) -> None:
    """Wrap the compile function `owner.name`, so that `current` gives the cache a Lookup during each call."""
    barrier.wraps(runtime, owner, name)(functools.partial(_with_lookup, runtime))


def _with_lookup(runtime: str, call: barrier.Call, /, *args: Any, **keywords: Any) -> Any:
    if not handles(runtime):
        return call(*args, **keywords)
    call.state = Lookup(call, args, keywords)
    return call.state.run()


def current(runtime: str) -> Lookup | None:
    """None where the runtime should use its own cache."""
    states = (call.state for call in barrier.calls() if call.runtime == runtime)
    return next((state for state in states if isinstance(state, Lookup)), None)
