"""For runtimes whose compile function calls out to a cache: first to load, later to save.

A cache alone never sees a compile fail, so it cannot hold a lease. Wrapping the function gives the
lease its end, and tells whether a loaded entry worked.
"""

from __future__ import annotations

import functools
import inspect
import threading
from collections.abc import Callable
from typing import Any

from . import client

_calls = threading.local()


class Lookup:
    """The one cache request of one call to a compile function."""

    def __init__(self, call: functools.partial[Any]) -> None:
        self._call = call
        self._ticket: client.Ticket | None = None
        self._saved: bytes | None = None

    def argument(self, name: str) -> Any:
        """What the compile function was given for a parameter; None if nothing."""
        return inspect.signature(self._call.func).bind(*self._call.args, **self._call.keywords).arguments.get(name)

    def load(self, key: client.Key) -> bytes | None:
        """The entry, or None if this call must compile it."""
        if self._ticket is None:
            self._ticket = client.get(key)
        return self._ticket.entry

    def save(self, entry: bytes) -> None:
        """Publish the entry once the call has returned."""
        self._saved = entry

    def run(self) -> Any:
        try:
            result = self._call_past_bad_entries()
        except BaseException as error:
            if self._ticket is not None:
                self._ticket.abandon(f"the compile raised {type(error).__name__}")
            raise
        if self._ticket is not None:
            with self._ticket as ticket:
                if ticket.entry is not None:
                    ticket.loaded()
                elif self._saved is not None:
                    ticket.put(self._saved)
        return result

    def _call_past_bad_entries(self) -> Any:
        while True:
            try:
                return self._call()
            except Exception as error:
                if self._ticket is None or self._ticket.entry is None:
                    raise
                self._ticket.reject(repr(error))


def around(runtime: str, compile_function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap the function, so that `current` gives the cache a Lookup during each call."""

    @functools.wraps(compile_function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if not client.handles(runtime):
            return compile_function(*args, **kwargs)
        outer, lookup = current(runtime), Lookup(functools.partial(compile_function, *args, **kwargs))
        setattr(_calls, runtime, lookup)
        try:
            return lookup.run()
        finally:
            setattr(_calls, runtime, outer)

    return wrapper


def current(runtime: str) -> Lookup | None:
    """None where the runtime should use its own cache."""
    return getattr(_calls, runtime, None)
