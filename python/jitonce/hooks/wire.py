"""One connection to the agent. docs/protocol.md describes the frames."""

from __future__ import annotations

import _socket
import contextlib
import os
import struct
from collections.abc import Mapping
from typing import NamedTuple

from . import environment, say, warn_once

PROTOCOL = "1"
MAX_BODY = 1 << 30

# A busy agent sends a frame every second, so this much silence means that it has stopped.
_SILENCE_SECONDS = 30
_LENGTHS = struct.Struct("<II")


class Reply(NamedTuple):
    verb: str
    fields: dict[str, str]
    body: bytes


class Connection:
    """Serves one thread at a time. Every failure is an OSError, and closes the connection."""

    def __init__(self) -> None:
        self._socket, theirs = _socket.socketpair()
        self._inode = os.fstat(self._socket.fileno()).st_ino
        self._socket.settimeout(_SILENCE_SECONDS)
        try:
            helper = _spawn_attach(theirs.fileno())
        except BaseException:
            self.close()
            raise
        finally:
            theirs.close()
        self.greeting = self._exchange(b"", b"")
        with contextlib.suppress(ChildProcessError):  # the program may reap every child itself
            os.waitpid(helper, 0)

    def call(self, verb: str, fields: Mapping[str, str], body: bytes = b"") -> Reply:
        words = [verb, *(word for pair in fields.items() for word in pair)]
        head = "".join(word.replace("\0", "\\0") + "\0" for word in words).encode(errors="backslashreplace")
        return self._exchange(_LENGTHS.pack(len(head), len(body)) + head, body)

    def is_open(self) -> bool:
        """False too if the program closed our descriptor, whose number may now be a file of its own."""
        try:
            return os.fstat(self._socket.fileno()).st_ino == self._inode
        except OSError:
            return False

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        if self.is_open():
            self._socket.close()
        else:
            self._socket.detach()

    __del__ = close

    def _exchange(self, head: bytes, body: bytes) -> Reply:
        try:
            if not self.is_open():
                raise ConnectionError("the connection is closed")
            for data in filter(None, (head, body)):
                self._socket.sendall(data, _socket.MSG_NOSIGNAL)
            while True:
                reply = self._receive()
                if reply.verb == "say":
                    say(reply.fields["text"])
                elif reply.verb == "warn":
                    warn_once(reply.fields["cause"], reply.fields["text"])
                elif reply.verb != "wait":
                    return reply
        except BaseException:
            self.close()  # even after Ctrl-C: a late reply must not answer the next request
            raise

    def _receive(self) -> Reply:
        head_size, body_size = _LENGTHS.unpack(self._read(_LENGTHS.size))
        verb, *words = self._read(head_size).decode(errors="replace").split("\0")
        return Reply(verb, dict(zip(words[::2], words[1::2])), self._read(body_size))

    def _read(self, size: int) -> bytes:
        chunks = []
        while size:
            chunk = self._socket.recv(min(size, 1 << 20))
            if not chunk:
                raise ConnectionError("it hung up")
            chunks.append(chunk)
            size -= len(chunk)
        return b"".join(chunks)


def _spawn_attach(descriptor: int) -> int:
    """`jitonce attach` hands its stdin to the agent, starting one if need be. No fork handler runs."""
    binary = environment.get("JITONCE_INTERNAL_BINARY", "")
    if not binary:
        raise ConnectionError("jitonce is not enabled")
    return os.posix_spawn(
        binary,
        ["jitonce", "attach", PROTOCOL],
        environment,
        file_actions=[(os.POSIX_SPAWN_DUP2, descriptor, 0)],
    )
