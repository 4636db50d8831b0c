"""Shares connections to the agent among threads, so that each reply reaches the request that it answers.

A connection serves one request at a time. All open tickets of one operating-system thread use one connection, its
greenlets' too. That is how the agent sees that a thread is about to wait for a compile that it holds itself.

A signal handler or a finaliser can run in the middle of a request, and can call a kernel. It must not read the reply
that the interrupted request awaits, nor wait for a lease that this reply may grant. So it gets no agent, and compiles.
"""

from __future__ import annotations

import os
import weakref
from _thread import get_native_id  # gevent and eventlet replace get_ident, but not this
from collections.abc import Mapping
from time import monotonic

from .. import barrier, environment, warn_once
from .wire import NO_REPLY, Connection, Reply

_MAX_FAILURES = 3
# After that many, one more try follows each pause. A try can cost 30 s, so each pause is four times the last.
_FIRST_PAUSE_SECONDS, _LAST_PAUSE_SECONDS = 60.0, 960.0


class Channel:
    """One ticket's, or one request's, use of its thread's connection. `release` must follow on any way out."""

    def __init__(self) -> None:
        self.thread = get_native_id()
        self._pool = _pool
        self._connected = False

    def request(self, verb: str, fields: Mapping[str, str], body: bytes = b"") -> Reply:
        pool, reply = self._pool, NO_REPLY
        # If this request is interrupted, the thread stays taken until `release` has closed the connection.
        if pool.speaking.setdefault(self.thread, self) is not self:
            return NO_REPLY
        with barrier.catching(OSError) as caught:
            if not self._connected:  # a ticket means nothing on another connection, so a channel connects once
                self._connected = True
                pool.connect(self)
            if verb and self in pool.in_use and pool.in_use[self].is_open():
                reply = pool.in_use[self].request(verb, fields, body)
        if caught.error is not None:
            self.hang_up()
            pool.note_failure(caught.error)
        del pool.speaking[self.thread]
        return reply

    def hang_up(self) -> None:
        """Close the connection, which makes the agent pass on every lease that it holds."""
        if self in self._pool.in_use:
            self._pool.in_use[self].close()

    def release(self) -> None:
        pool = self._pool
        if pool.speaking.get(self.thread) is self:
            self.hang_up()
            del pool.speaking[self.thread]
        connection = pool.in_use.pop(self, None)
        if connection is not None and connection not in list(pool.in_use.values()):
            pool.idle.append(connection)


class _Pool:
    """Threads share this without a lock, which a signal handler could deadlock on: each change is one atomic step."""

    def __init__(self) -> None:
        self.settings: dict[str, str] = {}
        self.speaking: dict[int, Channel] = {}  # by thread: the channel that is in the middle of a request
        self.in_use: dict[Channel, Connection] = {}
        self.idle: list[Connection] = []
        self._failures = 0
        self._pause = _FIRST_PAUSE_SECONDS
        self._retry_at = 0.0

    def connect(self, channel: Channel) -> None:
        for other, connection in self.in_use.copy().items():
            if other.thread == channel.thread and connection.is_open():
                self.in_use[channel] = connection
                return
        while (idle := self._take_idle()) is not None:
            if idle.is_open():
                self.in_use[channel] = idle
                return
        if self._failures >= _MAX_FAILURES and monotonic() >= self._retry_at:
            self._failures, self._pause = _MAX_FAILURES - 1, min(self._pause * 4, _LAST_PAUSE_SECONDS)
            self._retry_at = monotonic()
        if self._failures < _MAX_FAILURES:
            connection = self.in_use[channel] = Connection()
            _connections.add(connection)
            greeting = connection.attach()
            self.settings = greeting.fields
            if greeting.verb != "ready":  # there is no agent, and the binary has said why
                self._count(_MAX_FAILURES)
                connection.close()

    def note_failure(self, error: Exception) -> None:
        """An agent that hung up can be replaced at once. One that is silent would cost 30 s at each further try."""
        timed_out = getattr(error, "errno", None) is None and not isinstance(error, ConnectionError)
        self._count(_MAX_FAILURES if timed_out else 1)
        warn_once("agent", f"lost the agent ({error}); some kernels are compiled privately. Try `jitonce doctor`")

    def _count(self, failures: int) -> None:
        if monotonic() > self._retry_at + _LAST_PAUSE_SECONDS:  # all was well for long, so this is new trouble
            self._failures, self._pause = 0, _FIRST_PAUSE_SECONDS
        self._retry_at = monotonic() + self._pause
        self._failures += failures

    def _take_idle(self) -> Connection | None:
        try:
            return self.idle.pop()
        except IndexError:
            return None


def call(verb: str, fields: Mapping[str, str]) -> dict[str, str]:
    """Send a request that concerns no ticket, and return the fields of its reply: none without an agent."""
    channel = Channel()
    enclosing = next(barrier.calls(), None)
    if enclosing is not None:
        enclosing.defer(channel.release)
    try:
        return channel.request(verb, fields).fields
    finally:
        channel.release()


def setting(name: str) -> str:
    """A setting by its name in `jitonce config`, such as "mode" or "numba"; empty if unknown."""
    if not _pool.settings and environment.get("JITONCE_INTERNAL_BINARY"):
        call("", {})  # the settings come with the greeting, so connecting is enough
    return _pool.settings.get(name, "")


def handles(runtime: str) -> bool:
    """Whether to act for a runtime now. Ask at each compile: `jitonce.enable()` can change the settings."""
    enabled = bool(environment.get("JITONCE_INTERNAL_BINARY"))
    return enabled and setting("mode") != "bypass" and f"-{runtime}" not in setting("runtimes").split(",")


def reset() -> None:
    """Make later requests use the current environment."""
    global _pool
    _pool = _Pool()


def _drop_parent_connections() -> None:
    # A child's copy of a connection would keep the parent's leases alive after the parent's death.
    for connection in list(_connections):
        connection.close()
    reset()


_pool = _Pool()
_connections: weakref.WeakSet[Connection] = weakref.WeakSet()
os.register_at_fork(after_in_child=_drop_parent_connections)
