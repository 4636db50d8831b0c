"""One connection to the agent. docs/protocol.md describes the frames."""

from __future__ import annotations

import _socket
import contextlib
import os
import struct
from collections.abc import Mapping
from itertools import chain

from . import environment, say, warn_once

PROTOCOL = "1"
MAX_BODY = 1 << 30

# A busy agent sends a frame every second, so this much silence means that it has stopped.
_SILENCE_SECONDS = 30
_READ_AHEAD = 32 << 10
_LENGTHS = struct.Struct("<II")
_CREDENTIALS = struct.Struct("iII")


class Reply:
    def __init__(self, verb: str, fields: dict[str, str], body: bytes) -> None:
        self.verb, self.fields, self.body = verb, fields, body


NO_REPLY = Reply("", {}, b"")


class Connection:
    """Serves one thread at a time. Every failure is an OSError, and closes the connection."""

    def __init__(self) -> None:
        self.greeting = self._join() or self._attach()

    def _join(self) -> Reply | None:
        """Reach the agent that `jitonce run` told of this run. It hangs up on a process in other circumstances."""
        self._adopt(_socket.socket(_socket.AF_UNIX))
        if not _connect_to_run(self._socket):
            self.close()
            return None
        variables = os.fsencode("\0".join(map("=".join, environment.items())))
        try:
            return self.call("join", {"protocol": PROTOCOL}, variables)
        except ConnectionError:
            return None

    def _attach(self) -> Reply:
        ours, theirs = _socket.socketpair()
        self._adopt(ours)
        try:
            helper = _spawn_attach(theirs.fileno())
        except BaseException:
            self.close()
            raise
        finally:
            theirs.close()
        greeting = self._exchange(b"", b"")
        with contextlib.suppress(ChildProcessError):  # the program may reap every child itself
            os.waitpid(helper, 0)
        return greeting

    def _adopt(self, socket: _socket.socket) -> None:
        self._socket, self._inode, self._unread = socket, os.fstat(socket.fileno()).st_ino, b""
        socket.settimeout(_SILENCE_SECONDS)

    def call(self, verb: str, fields: Mapping[str, str], body: bytes = b"") -> Reply:
        """Ask `is_open` first."""
        words = [verb, *chain.from_iterable(fields.items()), ""]
        text = "\0".join(words)
        if text.count("\0") >= len(words):
            text = "\0".join([word.replace("\0", "\\0") for word in words])
        head = text.encode(errors="backslashreplace")
        return self._exchange(_LENGTHS.pack(len(head), len(body)) + head, body, awaited="quiet" not in fields)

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

    def _exchange(self, head: bytes, body: bytes, *, awaited: bool = True) -> Reply:
        try:
            for data in filter(None, (head, body)):
                self._socket.sendall(data, _socket.MSG_NOSIGNAL)
            while awaited:
                reply = self._receive()
                if reply.verb == "say":
                    say(reply.fields["text"])
                elif reply.verb == "warn":
                    warn_once(reply.fields["cause"], reply.fields["text"])
                elif reply.verb != "wait":
                    return reply
            return NO_REPLY
        except BaseException:
            self.close()  # even after Ctrl-C: a late reply must not answer the next request
            raise

    def _receive(self) -> Reply:
        head_size, body_size = _LENGTHS.unpack(self._read(_LENGTHS.size))
        verb, *words = self._read(head_size).decode(errors="replace").split("\0")
        return Reply(verb, dict(zip(words[::2], words[1::2])), self._read(body_size))

    def _read(self, size: int) -> bytes:
        chunks = [self._unread[:size]]
        self._unread = self._unread[size:]
        missing = size - len(chunks[0])
        while missing:
            chunk = self._socket.recv(min(max(missing, _READ_AHEAD), 1 << 20))
            if not chunk:
                raise ConnectionError("it hung up")
            chunks.append(chunk[:missing])
            self._unread = chunk[missing:]
            missing -= len(chunks[-1])
        return b"".join(chunks)


def _connect_to_run(socket: _socket.socket) -> bool:
    try:
        link = os.open(f"{environment['JITONCE_INTERNAL_PRIVATE']}/agent", os.O_PATH)
    except (KeyError, OSError):
        return False
    try:
        refused = socket.connect_ex(f"/proc/self/fd/{link}")  # the link's own path may be too long for a socket
    finally:
        os.close(link)
    _, user, _ = _CREDENTIALS.unpack(socket.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, _CREDENTIALS.size))
    return not refused and bool(user == os.geteuid())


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
