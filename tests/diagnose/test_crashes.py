"""An entry that crashes its loader is set aside; nothing else is."""

import signal
import sys

import pytest
from harness import WORKLOADS, wait_until

TOY = [sys.executable, WORKLOADS / "hangs" / "entries.py", 3]


@pytest.mark.parametrize("fault", ["SIGABRT", "SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "exit"])
def test_an_entry_crashes_once(cluster, fault):
    cluster.run(*TOY, fault)
    cluster.run(*TOY, node="b", status=1 if fault == "exit" else -signal.Signals[fault])
    assert cluster.run(*TOY, node="c").stdout == "compiled 1\n"
    for node in "ab":  # each has a copy of the bad entry
        assert cluster.run(*TOY, node=node).stdout == ""


def test_a_kill_from_outside_evicts_nothing(cluster):
    cluster.run(*TOY, "stall")
    for number in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGKILL):
        process = cluster.start(*TOY)
        wait_until(lambda process=process: process.stdout)
        assert process.stdout == "loading\n"
        process.popen.send_signal(number)
        process.wait(-number)
    assert len(cluster.entry_files()) == 3
    assert not list(cluster.store.glob("v1/marks/aside.*"))


def test_a_crash_after_loading_evicts_nothing(cluster):
    cluster.run(*TOY)
    cluster.run(*TOY, "own-segfault", status=-signal.SIGSEGV)
    assert cluster.run(*TOY, node="b").stdout == ""


def test_machine_code_that_aborts_llvm(cluster, numba_python):
    program = [numba_python, WORKLOADS / "hangs" / "spoiled_numba.py", 3]
    assert cluster.run(*program, "abort").stdout == "compiled 3\n"
    assert "LLVM ERROR" in cluster.run(*program, status=-signal.SIGABRT).stderr
    assert cluster.run(*program, node="b").stdout == "compiled 1\n"
