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
    """Wait until a program and its children have slept for half a second, as they do when waiting for a peer."""

    def stays_asleep():
        for _ in range(10):
            time.sleep(0.05)
            if _is_busy(process.pid):
                return False
        return True

    wait_until(stays_asleep, timeout=300)


def _is_busy(session):
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, _, its_session, *_ = stat.read_text().rpartition(")")[2].split()
            if int(its_session) == session and state in "RD":
                return True
    return False
