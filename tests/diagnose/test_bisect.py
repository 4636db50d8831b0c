"""`jitonce bisect` answers "is it the cache?"."""

import sys

import pytest
from harness import WORKLOADS

TOY = [sys.executable, WORKLOADS / "hangs" / "entries.py"]


def runs(cluster):
    return (cluster.work / "runs").stat().st_size


@pytest.mark.parametrize("fault", ["wrong", "SIGABRT"])
def test_one_bad_entry_among_a_hundred(cluster, fault):
    cluster.run(*TOY, 100, fault)
    verdict = cluster.jitonce("bisect", "--", *TOY, 100, node="b").stdout
    assert "kernel_37 " in verdict
    assert verdict.count("kernel_") == 1
    assert runs(cluster) - 1 <= 12
    assert cluster.run(*TOY, 100).stdout == "compiled 37\n"


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [(["own-segfault"], "the cache is not the cause"), (["own-flake"], "intermittent"), ([], "did not fail")],
)
def test_an_innocent_cache_is_left_as_it_is(cluster, fault, verdict):
    cluster.run(*TOY, 10)
    before = cluster.entry_files()
    assert verdict in cluster.jitonce("bisect", *TOY, 10, *fault).stdout
    assert cluster.entry_files() == before
    assert cluster.run(*TOY, 10, node="b").stdout == ""


def test_a_command_that_cannot_start_gets_no_verdict(cluster):
    process = cluster.jitonce("bisect", "--", "no-such-program", status=None)
    assert process.status != 0
    assert process.stdout == ""
    assert "no-such-program" in process.stderr


@pytest.mark.parametrize("count", [2, pytest.param(100, marks=pytest.mark.long)])
def test_a_numba_kernel_with_a_wrong_result(cluster, numba_python, count):
    program = [numba_python, WORKLOADS / "hangs" / "spoiled_numba.py", count]
    cluster.run(*program, "wrong")
    bisect = cluster.start_plain(cluster.binary, "bisect", "--", *program).wait(timeout=1800)
    assert f"kernel_{37 % count}" in bisect.stdout
    assert bisect.stderr.count("jitonce: run ") <= 12
    assert cluster.run(*program).stdout == "compiled 1\n"
