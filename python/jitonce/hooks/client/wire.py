"""One connection to the agent. docs/protocol.md describes the frames.

It uses `_socket` and `posix`, not `socket` and `os`: gevent replaces those with versions that switch to another
greenlet in the middle of a request.
"""

from __future__ import annotations

import _socket
import io
import posix
import struct
from collections.abc import Callable, Mapping
from itertools import chain
from typing import NamedTuple, TypeVar

from .. import barrier, environment, say, warn_once
from . import subreaper

T = TypeVar("T")

PROTOCOL = "2"
MAX_BODY = 1 << 30

# A busy agent sends a frame every second, so this much silence means that it has stopped.
_SILENCE_SECONDS = 30
# Silence is counted in slices. A scheduler may suspend the whole job, agent and all, and that uses up only one.
_SLICE_SECONDS = 2
_READ_AHEAD = 32 << 10
_LENGTHS = struct.Struct("<II")
_FIRST_FREE_DESCRIPTOR = 3


class Reply(NamedTuple):
    verb: str
    fields: dict[str, str]
    body: bytes


NO_REPLY = Reply("", {}, b"")


class _Socket(_socket.socket):
    """Python's own finaliser would close the descriptor even if that number now belongs to the program."""

    def __init__(self, socket: _socket.socket) -> None:
        if socket.fileno() < _FIRST_FREE_DESCRIPTOR:
            # The program has closed a standard descriptor. What it prints must not go to the agent.
            import fcntl

            super().__init__(fileno=fcntl.fcntl(socket.fileno(), fcntl.F_DUPFD_CLOEXEC, _FIRST_FREE_DESCRIPTOR))
            socket.close()
        else:
            super().__init__(fileno=socket.detach())
        self.inode = posix.fstat(self.fileno()).st_ino

    def is_ours(self) -> bool:
        """False if it is closed, by us or by a program that closes every descriptor."""
        with barrier.catching(OSError):
            return posix.fstat(self.fileno()).st_ino == self.inode
        return False

    def close(self) -> None:
        if self.is_ours():
            super().close()
        else:
            self.detach()

    def __del__(self) -> None:
        # This may run while the interpreter is being taken apart, so it uses no other module of ours.
        try:
            ours = _fstat(self.fileno()).st_ino == self.inode
        except (AttributeError, OSError, TypeError):
            ours = False
        super().close() if ours else self.detach()


_fstat = posix.fstat


def _patiently(operation: Callable[..., T], *arguments: object) -> T:
    """Repeat a send or a receive that times out, until the agent has been silent for too long."""
    for _ in range(_SILENCE_SECONDS // _SLICE_SECONDS - 1):
        try:
            return operation(*arguments)
        except _socket.timeout as error:
            if barrier.is_from_signal_handler(error):
                raise
    return operation(*arguments)


class Connection:
    """Serves one request at a time. Every failure is an OSError. After any exception, the caller must close it."""

    def __init__(self) -> None:
        self._socket, self._their_end = map(_Socket, _socket.socketpair())
        self._socket.settimeout(_SLICE_SECONDS)
        self._their_end.settimeout(None)
        self._unread = b""
        self._helper = 0
        self._was_subreaper = False

    def attach(self) -> Reply:
        """Have `jitonce attach` hand the other end to the agent, starting one if need be, and return the greeting."""
        binary = environment.get("JITONCE_INTERNAL_BINARY", "")
        if not binary:
            raise ConnectionError("jitonce is not enabled")
        as_stdin = (posix.POSIX_SPAWN_DUP2, self._their_end.fileno(), 0)
        self._was_subreaper = subreaper.is_on()
        if self._was_subreaper:
            subreaper.turn(on=False)
        # Not fork, which would run the program's fork handlers.
        self._helper = posix.posix_spawn(binary, ["jitonce", "attach", PROTOCOL], environment, file_actions=[as_stdin])
        self._their_end.close()
        greeting = self._await_reply()
        self._reap_helper()
        return greeting

    def request(self, verb: str, fields: Mapping[str, str], body: bytes = b"") -> Reply:
        """Ask `is_open` first."""
        words = [verb, *chain.from_iterable(fields.items()), ""]
        head = "\0".join([word.replace("\0", "\\0") for word in words]).encode(errors="backslashreplace")
        for data in filter(None, (_LENGTHS.pack(len(head), len(body)) + head, body)):
            unsent = memoryview(data)
            while unsent:
                unsent = unsent[_patiently(self._socket.send, unsent, _socket.MSG_NOSIGNAL) :]
        return self._await_reply()

    def is_open(self) -> bool:
        return self._socket.is_ours()

    def close(self) -> None:
        self._socket.close()
        self._their_end.close()
        self._reap_helper(posix.WNOHANG)

    def _reap_helper(self, options: int = 0) -> None:
        if self._helper:
            with barrier.catching(ChildProcessError):  # the program may reap every child itself
                posix.waitpid(self._helper, options)
            self._helper = 0
        if self._was_subreaper:
            subreaper.turn(on=True)
            self._was_subreaper = False

    def _await_reply(self) -> Reply:
        while True:
            reply = self._receive()
            if reply.verb == "say":
                say(reply.fields["text"])
            elif reply.verb == "warn":
                warn_once(reply.fields["cause"], reply.fields["text"])
            elif reply.verb != "wait":
                return reply

    def _receive(self) -> Reply:
        head_size, body_size = _LENGTHS.unpack(self._read(_LENGTHS.size))
        verb, *words = self._read(head_size).decode(errors="replace").split("\0")
        return Reply(verb, dict(zip(words[::2], words[1::2])), self._read(body_size))

    def _read(self, size: int) -> bytes:
        if size and not self._unread:
            self._unread = self._recv(size)
        data, self._unread = self._unread[:size], self._unread[size:]
        if len(data) == size:
            return data
        whole = io.BytesIO()  # which gives its bytes up without a copy, where a join would hold a large entry twice
        whole.write(data)
        while missing := size - whole.tell():
            chunk = self._recv(missing)
            whole.write(chunk[:missing])
            self._unread = chunk[missing:]
        return whole.getvalue()

    def _recv(self, wanted: int) -> bytes:
        chunk: bytes = _patiently(self._socket.recv, min(max(wanted, _READ_AHEAD), 1 << 20))
        if not chunk:
            raise ConnectionError("it hung up")
        return chunk
