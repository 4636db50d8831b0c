"""Counts and stalls real compiles, through workloads/conformance/bin/compiling."""

import contextlib
import time
from pathlib import Path

from harness import WORKLOADS, wait_until

WATCHED_CXX = WORKLOADS / "conformance" / "bin" / "g++"


class Compiles:
    def __init__(self, cluster):
        self._log, self._hold = cluster.work / "compiled", cluster.work / "hold"
        self._log.touch()

    def take(self):
        """What was compiled since the last call."""
        lines = self._log.read_text().splitlines()
        self._log.write_text("")
        return sorted(line.partition(" ")[2] for line in lines)

    def hold(self):
        self._hold.touch()

    def release(self):
        self._hold.unlink()

    def wait_for_first(self, *processes):
        """The LABEL of the process that compiles first."""
        wait_until(lambda: self._log.read_text() or any(p.popen.poll() is not None for p in processes), timeout=300)
        assert self._log.read_text(), [process.stderr for process in processes]
        return self._log.read_text().split()[0]


def wait_until_idle(process):
    """Wait until a program waits for a peer: it has a connection, and ten looks in a row find all of it asleep.

    Sleep alone would not do, since a program also sleeps while its agent starts.
    """

    def stays_asleep():
        for _ in range(10):
            time.sleep(0.05)
            states, sockets = _look_at(process.pid)
            if states & set("RD") or not sockets:
                return False
        return True

    wait_until(lambda: process.popen.poll() is not None or stays_asleep(), timeout=300)


def _look_at(session):
    """The states of a session's processes, and how many sockets its processes have open."""
    states, sockets = set(), 0
    for directory in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if int(_status(directory)[3]) == session:
                sockets += sum(descriptor.is_socket() for descriptor in (directory / "fd").iterdir())
                states.add(_status(directory)[0])
    return states, sockets


def _status(directory):
    """The fields of /proc's stat file that follow the name: state, parent, group, session and so on."""
    return (directory / "stat").read_text().rpartition(")")[2].split()
