"""Keeps pytools' write-once caches in memory, and fills them through the agent.

Loopy and PyOpenCL keep their generated code in these. Mutable dictionaries, and those given a
directory of their own, hold a program's data rather than a cache: they are left alone.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any

from . import client, warn_once

# A miss is not always followed by a store. Outside `leased` functions, peers wait no longer than this.
_HOLD_SECONDS = 5
_MAX_OPEN_TICKETS = 32


class _Thread(threading.local):
    def __init__(self) -> None:
        self.tickets: dict[tuple[str, str], client.Ticket] = {}  # misses that await their store
        self.scope: FrameType | None = None


_thread = _Thread()


def leased(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a function that fetches, generates and stores, so that peers can wait for as long as it runs."""

    @functools.wraps(function)
    def scoped(*args: Any, **kwargs: Any) -> Any:
        outer, earlier = _thread.scope, set(_thread.tickets)
        _thread.scope = sys._getframe()
        try:
            return function(*args, **kwargs)
        finally:
            _thread.scope = outer
            for name in _thread.tickets.keys() - earlier:
                _thread.tickets.pop(name).abandon("the generation failed")

    return scoped


class _Hashed:
    """Stands in for a dictionary during one fetch, so that the key is not hashed again."""

    def __init__(self, cache: Any, keyhash: str) -> None:
        self._cache, self._keyhash = cache, keyhash

    def key_builder(self, _: Any) -> str:
        return self._keyhash

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cache, name)


class _Share:
    """Moves rows between the agent and one dictionary's database."""

    def __init__(self, runtime: str, package: str) -> None:
        self.runtime, self.package = runtime, package
        self.cleared = False

    def is_active(self) -> bool:
        return not self.cleared and client.handles(self.runtime)

    def get(self, cache: Any, keyhash: str, hold: float | None) -> client.Ticket:
        parts = {"cache": cache.identifier, "key": keyhash, "python": sys.version.split()[0]}
        # Few identifiers name every package that shapes the value.
        for package in (self.package, "pytools", *(("pymbolic", "numpy") if self.package == "loopy" else ())):
            module = sys.modules.get(package)
            parts[f"{package} version"] = str(getattr(module, "VERSION", None) or getattr(module, "__version__", ""))
        return client.get(client.Key(self.runtime, cache.identifier, parts), hold=hold)

    def fetch(self, cache: Any, key: Any, fetch: Callable[[Any, Any], Any], hold: float | None) -> Any:
        keyhash = cache.key_builder(key)
        name, hashed = (cache.identifier, keyhash), _Hashed(cache, keyhash)
        if name in _thread.tickets or _has_row(cache, keyhash):
            return fetch(hashed, key)
        ticket = self.get(cache, keyhash, hold)
        while ticket.entry is not None:
            _add_row(cache, keyhash, ticket.entry)
            try:
                value = fetch(hashed, key)
            except Exception as error:
                if type(error).__name__ == "NoSuchEntryCollisionError":
                    ticket.skip()
                    raise
                cache._exec_sql("DELETE FROM dict WHERE keyhash=?", (keyhash,))
                ticket.reject(repr(error))
            else:
                ticket.loaded()
                return value
        _thread.tickets[name] = ticket
        if len(_thread.tickets) > _MAX_OPEN_TICKETS:
            _thread.tickets.pop(next(iter(_thread.tickets))).abandon("the runtime stored nothing")
        return fetch(hashed, key)

    def store(self, cache: Any, key: Any, store: Callable[[], None]) -> None:
        keyhash = cache.key_builder(key)
        with _thread.tickets.pop((cache.identifier, keyhash), None) or self.get(cache, keyhash, 0) as ticket:
            if ticket.entry is not None:
                _add_row(cache, keyhash, ticket.entry)  # so that pytools refuses to overwrite it
                ticket.skip()
            store()
            ticket.put(cache._exec_sql("SELECT key_value FROM dict WHERE keyhash=?", (keyhash,)).fetchone()[0])


def _has_row(cache: Any, keyhash: str) -> bool:
    return cache._exec_sql("SELECT 1 FROM dict WHERE keyhash=?", (keyhash,)).fetchone() is not None


def _add_row(cache: Any, keyhash: str, row: bytes) -> None:
    cache._exec_sql("INSERT OR IGNORE INTO dict VALUES (?, ?)", (keyhash, row))


def _caller() -> FrameType:
    """The nearest frame outside pytools' dictionaries and this module."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__") in (__name__, "pytools.persistent_dict"):
        frame = frame.f_back
    return frame


def _hold() -> float | None:
    caller = _caller()
    if caller.f_back is not None and caller.f_back is _thread.scope:
        return None
    only_asks = caller.f_code.co_name == "__contains__"
    return 0 if only_asks else _HOLD_SECONDS


def _is_default_directory(path: Any) -> bool:
    with contextlib.suppress(ImportError):
        import platformdirs

        return bool(os.fspath(path) == platformdirs.user_cache_dir("pytools", "pytools"))
    return False


def _isolate(kind: Any) -> None:
    """Older versions keep locks and files that we cannot fill, but that need not be shared."""
    plain = kind.__init__

    def init(self: Any, identifier: str, key_builder: Any = None, container_dir: Any = None, *a: Any, **k: Any) -> None:
        if container_dir is None and client.handles(_runtime_of(identifier)):
            warn_once("pytools", "pytools is older than 2024.1.6, so each process generates its own code; upgrade it")
            container_dir = client.call("directory", {"name": "pytools", "scope": "process"}).get("path")
        plain(self, identifier, key_builder, container_dir, *a, **k)

    kind.__init__ = init


def _runtime_of(identifier: str) -> str:
    return "pyopencl" if identifier.startswith("pyopencl") else "loopy"


def install(module: ModuleType) -> None:
    kind = module.WriteOncePersistentDict
    if not hasattr(kind, "_exec_sql"):
        _isolate(kind)
        return
    plain_prepare, plain_fetch, plain_store, plain_clear = kind._make_container_dir, kind.fetch, kind.store, kind.clear

    # The constructor calls this after naming its database, and before opening it.
    def prepare(self: Any) -> None:
        runtime = _runtime_of(self.identifier)
        if _is_default_directory(self.container_dir) and client.handles(runtime):
            self.filename = ":memory:"
            self._jitonce = _Share(runtime, str(_caller().f_globals.get("__name__")).partition(".")[0])
        else:
            plain_prepare(self)

    def fetch(self: Any, key: Any) -> Any:
        if self._jitonce and self._jitonce.is_active():
            return self._jitonce.fetch(self, key, plain_fetch, _hold())
        return plain_fetch(self, key)

    def store(self: Any, key: Any, value: Any, _skip_if_present: bool = False) -> None:
        write = functools.partial(plain_store, self, key, value, _skip_if_present)
        if self._jitonce and self._jitonce.is_active():
            self._jitonce.store(self, key, write)
        else:
            write()

    def clear(self: Any) -> None:
        if self._jitonce:
            self._jitonce.cleared = True  # the program expects misses from now on
        plain_clear(self)

    kind._jitonce = None
    kind._make_container_dir, kind.fetch, kind.store, kind.clear = prepare, fetch, store, clear
