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
from . import blame
from .channels import handles
from .tickets import Key, Ticket, bypass, get

T = TypeVar("T")


class Lookup:
    """The one cache request of one call to a compile function."""

    def __init__(self, call: barrier.Call, args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        self._call, self._args, self._keywords = call, args, keywords
        self._ticket: Ticket | None = None
        self._key: Key | None = None
        self._saved: bytes | None = None
        self._mixed = False  # whether the cache was asked for a second key, by a compile that no hook saw begin
        self.was_hit = False  # whether an entry was ever offered
        self._withheld = False  # whether the entry is kept from the runtime, to see if it does better without

    def argument(self, name: str) -> Any:
        """What the compile function was given for a parameter; None if nothing."""
        return inspect.signature(self._call.original).bind(*self._args, **self._keywords).arguments.get(name)

    def load(self, key: Key) -> bytes | None:
        """The entry, or None if this call must compile it."""
        if self._ticket is None:
            self._key, self._ticket = key, get(key, until=self._call)
            self.was_hit = self._ticket.entry is not None
        if self._key is None or key.parts != self._key.parts:
            self._mixed = True
            return None
        return None if self._withheld else self._ticket.entry

    def unpack(self, key: Key, unpack: Callable[[bytes], T]) -> T | None:
        """Like `load`, where the hook must first turn the entry into what the runtime expects of its cache."""
        while (entry := self.load(key)) is not None:
            with barrier.catching(Exception) as caught:
                return unpack(entry)
            assert self._ticket is not None and caught.error is not None
            self._ticket.load_failed(caught.error)
        return None

    def bypass(self, name: str, reason: str) -> None:
        """There is no key, so the rest of the call is a compile past the cache."""
        bypass(self._call.runtime, name, reason, until=self._call)

    def forgo(self) -> None:
        """The runtime has found the result elsewhere, so nothing will be compiled. Waiting peers go on alone."""
        if self._ticket is not None:
            self._ticket.skip()

    def save(self, entry: bytes) -> None:
        """Publish the entry once the call has returned."""
        self._saved = entry

    def run(self) -> Any:
        result = self._call_past_a_bad_entry()
        ticket = self._ticket
        if ticket is not None and not barrier.has_failed(self._call.runtime):
            if ticket.entry is not None:
                ticket.skip() if self._withheld else ticket.loaded()
            elif self._saved is not None and not self._mixed:
                ticket.put(self._saved)
        return result

    def _call_past_a_bad_entry(self) -> Any:
        """The runtime loads the entry inside its compile function, where the program's own errors arise too.

        So the entry is blamed only if the call succeeds without it.
        """
        try:
            return self._call(*self._args, **self._keywords)
        except Exception as error:
            if self._ticket is None or self._ticket.entry is None or barrier.is_from_signal_handler(error):
                raise
            ticket, failure = self._ticket, error
        if blame.is_local(failure):
            ticket.load_failed(failure)
        self._withheld = True
        result = self._call(*self._args, **self._keywords)
        if ticket.entry is not None:
            ticket.reject(repr(failure))
        return result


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
