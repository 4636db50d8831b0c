"""Keeps pytools' write-once caches in memory, and fills them through the agent.

Loopy and PyOpenCL keep their generated code in these. Mutable dictionaries, and those given a
directory of their own, hold a program's data rather than a cache: they are left alone.
"""

from __future__ import annotations

import os
import sys
from _thread import get_native_id
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any

from . import barrier, client, warn_once
from .barrier import Call, catching, for_program, wraps

# A miss is not always followed by a store. Outside `leased` functions, peers wait no longer than this.
_HOLD_SECONDS = 5
_MAX_OPEN_TICKETS = 32
_LEASED = object()

# Misses that await their store, by thread, dictionary and hash of the key.
_misses: dict[tuple[int, str, str], client.Ticket] = {}


def install(module: ModuleType) -> None:
    kind = module.WriteOncePersistentDict
    if not hasattr(kind, "_exec_sql"):
        wraps("pytools", kind, "__init__")(_isolate)
        return
    kind._jitonce = None

    # The constructor calls this after naming its database, and before opening it.
    @wraps("pytools", kind, "_make_container_dir")
    def prepare(call: Call, self: Any) -> None:
        runtime = _runtime_of(self.identifier)
        if _is_default_directory(self.container_dir) and client.handles(runtime):
            self.filename = ":memory:"
            self._jitonce = _Share(runtime, str(_caller().f_globals.get("__name__")).partition(".")[0])
        else:
            call(self)

    @wraps("pytools", kind, "fetch")
    def fetch(call: Call, self: Any, key: Any) -> Any:
        if self._jitonce and self._jitonce.is_active():
            return self._jitonce.fetch(call, self, key)
        return call(self, key)

    @wraps("pytools", kind, "store")
    def store(call: Call, self: Any, key: Any, *args: Any, **kwargs: Any) -> None:
        if self._jitonce and self._jitonce.is_active():
            self._jitonce.store(self, key, lambda: call(self, key, *args, **kwargs))
        else:
            call(self, key, *args, **kwargs)

    @wraps("pytools", kind, "clear")
    def clear(call: Call, self: Any) -> None:
        if self._jitonce:
            self._jitonce.cleared = True  # the program expects misses from now on
        call(self)


def stand_aside() -> None:
    """The barrier calls this when a hook has failed. Later caches stay in memory, off the database that ranks share."""
    for name in _misses_of_this_thread():  # their stores will not be seen, so nobody should wait for them
        _give_up(name, "a hook failed during the compile")
    kind = sys.modules["pytools.persistent_dict"].WriteOncePersistentDict
    own_prepare = kind._make_container_dir

    def prepare(self: Any) -> None:
        if hasattr(self, "filename") and _is_default_directory(self.container_dir):
            self.filename = ":memory:"
        else:
            own_prepare(self)

    kind._make_container_dir = prepare


def leased(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a function that fetches, generates and stores, so that peers can wait for as long as it runs."""
    guarded = barrier.guard("pytools", function, _mark_as_leased)
    vars(guarded).update({**getattr(function, "__dict__", {}), **vars(guarded)})  # such as a memo's clear_cache
    return guarded


def _mark_as_leased(call: Call, /, *args: Any, **kwargs: Any) -> Any:
    call.state = _LEASED
    return call(*args, **kwargs)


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

    def fetch(self, call: Call, cache: Any, key: Any) -> Any:
        keyhash = for_program(cache.key_builder, key)
        name, hashed = (get_native_id(), cache.identifier, keyhash), _Hashed(cache, keyhash)
        if name in _misses or _has_row(cache, keyhash):
            return call(hashed, key)

        def load(row: bytes) -> Any:
            cache._exec_sql("INSERT OR REPLACE INTO dict VALUES (?, ?)", (keyhash, row))
            with catching(sys.modules["pytools.persistent_dict"].NoSuchEntryCollisionError):
                return call.original(hashed, key)
            raise client.Uncachable("another key has the same hash")

        scope = next((outer for outer in barrier.calls() if outer.state is _LEASED), None)
        ticket = self.get(cache, keyhash, hold := _hold(scope))
        if loaded := ticket.try_load(load):
            return loaded[0]
        cache._exec_sql("DELETE FROM dict WHERE keyhash=?", (keyhash,))  # a row that did not load
        if hold == 0:  # nobody waits, and a store can ask for a ticket of its own
            ticket.skip()
            return call(hashed, key)
        if scope is not None:
            scope.defer(lambda: _give_up(name, "the generation failed"))
        _misses[name] = ticket
        ticket.owner = None  # it outlives this call
        _give_up_stale_misses()
        return call(hashed, key)

    def store(self, cache: Any, key: Any, store: Callable[[], None]) -> None:
        keyhash = for_program(cache.key_builder, key)
        name = (get_native_id(), cache.identifier, keyhash)
        next(barrier.calls()).defer(lambda: _give_up(name, "the runtime stored nothing"))
        ticket = _misses.get(name) or self.get(cache, keyhash, 0)
        if ticket.entry is not None:  # a peer has been quicker; with its row there, pytools refuses to overwrite it
            cache._exec_sql("INSERT OR IGNORE INTO dict VALUES (?, ?)", (keyhash, ticket.entry))
            ticket.skip()
        store()
        ticket.put(cache._exec_sql("SELECT key_value FROM dict WHERE keyhash=?", (keyhash,)).fetchone()[0])


def _misses_of_this_thread() -> list[tuple[int, str, str]]:
    return [name for name in list(_misses) if name[0] == get_native_id()]


def _give_up_stale_misses() -> None:
    """Each thread with a miss keeps a connection, and a ticket may be settled only by its thread while that lives."""
    for name in _misses_of_this_thread()[:-_MAX_OPEN_TICKETS]:
        _give_up(name, "the runtime stored nothing")
    for name in list(_misses):
        if name[0] != get_native_id() and not os.path.exists(f"/proc/self/task/{name[0]}"):
            ticket = _misses.pop(name, None)  # another thread may be doing the same
            if ticket is not None:
                ticket.abandon("the runtime stored nothing")


def _give_up(name: tuple[int, str, str], reason: str) -> None:
    if name in _misses:
        _misses[name].abandon(reason)
        del _misses[name]


def _has_row(cache: Any, keyhash: str) -> bool:
    return cache._exec_sql("SELECT 1 FROM dict WHERE keyhash=?", (keyhash,)).fetchone() is not None


def _caller() -> FrameType:
    """The nearest frame outside pytools' dictionaries and the hooks."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__") in (__name__, barrier.__name__, "pytools.persistent_dict"):
        frame = frame.f_back
    return frame


def _hold(scope: Call | None) -> float | None:
    """How long peers may wait after this miss: without a limit of ours only if the leased function itself asked."""
    asker = _caller().f_code
    if scope is not None and asker is getattr(scope.original, "__code__", None):
        return None
    return 0 if asker.co_name == "__contains__" else _HOLD_SECONDS


def _is_default_directory(path: Any) -> bool:
    with catching(ImportError):
        import platformdirs

        return bool(os.fspath(path) == platformdirs.user_cache_dir("pytools", "pytools"))
    return False


def _isolate(
    call: Call, self: Any, identifier: str, key_builder: Any = None, container_dir: Any = None, *args: Any, **kw: Any
) -> None:
    """Older versions keep locks and files that we cannot fill, but that need not be shared."""
    if container_dir is None and client.handles(_runtime_of(identifier)):
        warn_once("pytools", "pytools is older than 2024.1.6, so each process generates its own code; upgrade it")
        container_dir = client.call("directory", {"name": "pytools", "scope": "process"}).get("path")
    call(self, identifier, key_builder, container_dir, *args, **kw)


def _runtime_of(identifier: str) -> str:
    return "pyopencl" if identifier.startswith("pyopencl") else "loopy"
