"""Makes the processes of one computation on accelerators all load one entry, or all compile.

XLA tunes kernels as it compiles, and the timings decide the order of the collectives. Processes that tuned apart can
therefore deadlock at the first execution. XLA prevents that by sharing out the tuning, which needs every process to
compile. So a process may skip its compile only if all the others load the very same bytes.

They agree through the key-value store of JAX's coordinator. Each process votes with the digest of the entry that it has
loaded, and the first of them counts the votes. The outcome is a key that can be written only once, and anybody who has
no entry or has waited too long writes "compile" there. So a process that is late, or runs without jitonce, costs only
a compile.
"""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any

from .. import client, toolchain
from ..barrier import catching

_COMPILE = "compile"
# A program may compile a computation in one process alone, to inspect it. That process then waits for this long.
_LONGEST_WAIT_SECONDS = 30.0

_rounds: defaultdict[str, Iterator[int]] = defaultdict(count)


class Agreement:
    """About one compile. Processes pair their compiles by name and order; a wrong pair has different votes."""

    _vain_waits = 0  # in this process

    def __init__(self, coordinator: Any, name: str, me: int, processes: list[int]) -> None:
        self.is_first = me == processes[0]
        self._coordinator, self._me, self._processes = coordinator, me, processes
        subject = toolchain.digest(repr((name, processes)))[:32]
        self._prefix = f"jitonce/{subject}/{next(_rounds[subject])}"
        self._has_voted = False

    def all_load(self, entry: bytes) -> bool:
        """Vote for an entry that this process has loaded. False means that every process compiles."""
        vote, deadline = toolchain.digest(entry), time.monotonic() + self._patience()
        self._vote(vote)
        if self.is_first:
            is_unanimous = all(self._read(f"vote-{process}", deadline) == vote for process in self._processes[1:])
            self._write("outcome", vote if is_unanimous else _COMPILE)
        elif (outcome := self._read("outcome", deadline)) is not None:
            return outcome == vote
        else:
            self._write("outcome", _COMPILE)
        return self._read("outcome", time.monotonic() + _LONGEST_WAIT_SECONDS) == vote

    def compile(self) -> None:
        """Tell the others that this process compiles, unless they know. It waits for nobody."""
        if not self._has_voted:
            self._write("outcome", _COMPILE)
            self._vote(_COMPILE)

    def _vote(self, vote: str) -> None:
        self._has_voted = True
        self._write(f"vote-{self._me}", vote)

    def _write(self, name: str, value: str) -> None:
        with catching(RuntimeError):  # another process has written it first
            self._coordinator.key_value_set(f"{self._prefix}/{name}", value)

    def _read(self, name: str, deadline: float) -> str | None:
        milliseconds = max(int((deadline - time.monotonic()) * 1000), 100)
        with catching(RuntimeError):  # the time is up
            return str(self._coordinator.blocking_key_value_get(f"{self._prefix}/{name}", milliseconds))
        Agreement._vain_waits += 1
        return None

    def _patience(self) -> float:
        """A peer that has no working hooks misses every vote, and one that is out of step misses all for one name.

        So each wait in vain halves the later ones, and together they last for twice the first.
        """
        longest = min(_LONGEST_WAIT_SECONDS, float(client.call("max-wait", {}).get("seconds", 0)))
        return longest * 0.5**self._vain_waits
