"""What a hook says to the agent: get, then put or abandon.

Nothing here raises when the agent is missing or lost: the answer is then "compile it yourself".
"""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Mapping
from typing import TypeVar

from . import environment, warn_once
from .wire import MAX_BODY, NO_REPLY, Connection, Reply

T = TypeVar("T")

_MAX_FAILURES = 3


class Key:
    """The agent adds the CPU flavour and the salt."""

    def __init__(self, runtime: str, name: str, parts: Mapping[str, str]) -> None:
        self.runtime = runtime
        self.name = name  # for people; it does not tell entries apart
        self.parts = parts  # every input, by a name that can explain a miss; digest the long ones


class Uncachable(Exception):
    """Says why a compile cannot be stored."""


class Ticket:
    """One get, until it is settled by loaded, skip, put or abandon. `with` settles it on any way out."""

    def __init__(self, fields: Mapping[str, str]) -> None:
        self._line: _Line | None = _pool.take()
        self._ask("get", fields)

    def loaded(self) -> None:
        """The entry is in use. A process that crashes before saying so has the entry set aside."""
        self._settle("loaded", self._quiet)

    def skip(self) -> None:
        """The entry is sound, but is not the one wanted."""
        self._settle("skip", self._quiet)

    def reject(self, reason: str) -> None:
        """The entry did not load. The ticket now holds a peer's fresh entry, or the duty to compile."""
        self._ask("reject", {"ticket": self._id, "reason": reason})

    def try_load(self, load: Callable[[bytes], T]) -> tuple[T] | None:
        """Load the entry, rejecting each one for which `load` raises. None leaves the duty to compile."""
        while self.entry is not None:
            try:
                result = load(self.entry)
            except Exception as error:
                self.reject(repr(error))
            else:
                self.loaded()
                return (result,)
        return None

    def put(self, entry: bytes, notes: Mapping[str, str] | None = None) -> None:
        """Publish the compile. Notes are named inputs that only the compile itself revealed."""
        if len(entry) > MAX_BODY:
            self.abandon("the entry is larger than 1 GiB")
        else:
            self._settle("put", {f"note:{name}": value for name, value in (notes or {}).items()}, entry)

    def abandon(self, reason: str) -> None:
        """Nothing will be put. All who wait for this key compile it themselves."""
        self._settle("abandon", {"reason": reason})

    def __enter__(self) -> Ticket:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.abandon(f"the compile raised {kind.__name__}" if kind else "the runtime stored nothing")

    def _ask(self, verb: str, fields: Mapping[str, str]) -> None:
        reply = self._line.call(verb, fields) if self._line else NO_REPLY
        self._id = reply.fields.get("ticket", "")
        self.entry = reply.body if reply.verb == "hit" else None
        self.wanted = reply.fields.get("keep") == "yes"  # whether a put would be stored
        self._quiet = {"quiet": "yes"} if "may-be-quiet" in reply.fields else None

    def _settle(self, verb: str, fields: Mapping[str, str] | None = None, body: bytes = b"") -> None:
        line, self._line = self._line, None
        if line is not None:
            if self._id:
                line.call(verb, {"ticket": self._id, **(fields or {})}, body)
            _pool.give_back(line)


def get(key: Key, *, hold: float | None = None) -> Ticket:
    """Return the entry, after waiting for a peer that compiles it, or else the duty to compile it.

    Where the hook may never see the compile end, `hold` bounds in seconds how long peers wait for it.
    With hold=0 nobody waits, in either direction.
    """
    fields = {"runtime": key.runtime, "name": key.name}
    for name, value in key.parts.items():
        fields[f"part:{name}"] = value
    if hold is not None:
        fields["hold"] = f"{hold:f}s"
    return Ticket(fields)


def once(
    key: Key,
    *,
    load: Callable[[bytes], T],
    build: Callable[[], T],
    dump: Callable[[T], bytes],
    hold: float | None = None,
) -> T:
    """Load the result, or build and publish it. Only what `build` raises reaches the program."""
    with get(key, hold=hold) as ticket:
        if loaded := ticket.try_load(load):
            return loaded[0]
        result = build()
        try:
            ticket.put(dump(result) if ticket.wanted else b"")
        except Exception as error:
            ticket.abandon(str(error) if isinstance(error, Uncachable) else repr(error))
        return result


def bypass(runtime: str, name: str, reason: str) -> None:
    """Record a compile for which there is no key."""
    call("bypass", {"runtime": runtime, "name": name, "reason": reason})


def call(verb: str, fields: Mapping[str, str]) -> dict[str, str]:
    """Send any other request, and return the fields of its reply: none without an agent."""
    line = _pool.take()
    try:
        return line.call(verb, fields).fields
    finally:
        _pool.give_back(line)


def setting(name: str) -> str:
    """A setting by its name in `jitonce config`, such as "mode" or "numba"; empty if unknown."""
    if not _pool.settings and environment.get("JITONCE_INTERNAL_BINARY"):
        _pool.give_back(_pool.take())
    return _pool.settings.get(name, "")


def handles(runtime: str) -> bool:
    """Whether to act for a runtime now. Ask at each compile: settings can change under a hook."""
    enabled = bool(environment.get("JITONCE_INTERNAL_BINARY"))
    return enabled and setting("mode") != "bypass" and f"-{runtime}" not in setting("runtimes").split(",")


def reset() -> None:
    """Make later requests use the current environment."""
    global _pool
    _pool = _Pool()


class _Line:
    """A connection, or the lack of one, and how many open tickets use it."""

    def __init__(self, connection: Connection | None) -> None:
        self.connection = connection
        self.thread = 0
        self.users = 0

    def call(self, verb: str, fields: Mapping[str, str], body: bytes = b"") -> Reply:
        if self.connection is None or not self.connection.is_open():
            return NO_REPLY
        try:
            return self.connection.call(verb, fields, body)
        except OSError as error:
            if not _is_ours(error):
                raise
            _pool.failed(error)
            return NO_REPLY


class _Pool:
    """Nested tickets share their thread's connection, which is how the agent sees call cycles."""

    def __init__(self) -> None:
        self.settings: dict[str, str] = {}
        self._failures = 0
        self._idle: list[_Line] = []
        self._busy: dict[int, _Line] = {}

    def take(self) -> _Line:
        thread = threading.get_ident()
        line = self._busy.get(thread)
        if line is None or line.connection is None or not line.connection.is_open():
            line = self._busy[thread] = self._idle_line() or _Line(self._connect())
            line.thread = thread
        line.users += 1
        return line

    def give_back(self, line: _Line) -> None:
        line.users -= 1
        if line.users == 0 and self._busy.get(line.thread) is line:
            del self._busy[line.thread]
            self._idle.append(line)

    def failed(self, error: OSError) -> None:
        timed_out = error.errno is None and not isinstance(error, ConnectionError)
        self._failures += _MAX_FAILURES if timed_out else 1
        warn_once("agent", f"lost the agent ({error}); some kernels are compiled privately. Try `jitonce doctor`")

    def _idle_line(self) -> _Line | None:
        while True:
            try:
                line = self._idle.pop()
            except IndexError:
                return None
            if line.connection is not None and line.connection.is_open():
                return line

    def _connect(self) -> Connection | None:
        if self._failures >= _MAX_FAILURES:
            return None
        try:
            connection = Connection()
        except OSError as error:
            if not _is_ours(error):
                raise
            self.failed(error)
            return None
        self.settings = connection.greeting.fields
        if connection.greeting.verb != "ready":  # it has said why
            self._failures = _MAX_FAILURES
            connection.close()
            return None
        _connections.add(connection)
        return connection


def _is_ours(error: OSError) -> bool:
    """False for what the program's own signal handler raised during a wait, such as a TimeoutError."""
    trace = error.__traceback__
    while trace is not None and trace.tb_next is not None:
        trace = trace.tb_next
    return trace is None or trace.tb_frame.f_globals.get("__package__") == __package__


def _drop_parent_connections() -> None:
    # An inherited copy would keep the parent's leases alive after its death.
    for connection in list(_connections):
        connection.close()
    reset()


_pool = _Pool()
_connections: weakref.WeakSet[Connection] = weakref.WeakSet()
os.register_at_fork(after_in_child=_drop_parent_connections)
