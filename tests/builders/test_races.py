"""Programs that fail without jitonce, each on two nodes. `make test-builders` repeats each ten times."""

import os
import signal
import subprocess

import pytest
from builders.toolchain import PROGRAMS, python

pytestmark = pytest.mark.long

REPEATS = int(os.environ.get("TEST_REPEATS", 1))


def together(start, runtime, program, arguments):
    processes = [start(python(runtime), PROGRAMS / program, word, node="ab"[i % 2]) for i, word in enumerate(arguments)]
    return [process.wait(status=None) for process in processes]


def after_a_kill(start, runtime, program):
    start(python(runtime), PROGRAMS / program, "die").wait(-signal.SIGKILL)
    return [start(python(runtime), PROGRAMS / program, "run", node="b").wait(status=None, timeout=60)]


SCENARIOS = {
    "pyximport": lambda start: together(start, "cython", "pyximport_race.py", [4] * 4),
    "dace": lambda start: together(start, "dace", "dace_ranks.py", [1, 2, 3]),
    "pytensor": lambda start: together(start, "pytensor", "pytensor_lock.py", [1, 2, 3]),
    "devito": lambda start: after_a_kill(start, "devito", "devito_killed.py"),
    "ffcx": lambda start: after_a_kill(start, "ffcx", "ffcx_killed.py"),
}


@pytest.fixture(params=SCENARIOS)
def scenario(request, cluster):
    cluster.env["TMPDIR"] = cluster.home
    return SCENARIOS[request.param]


@pytest.mark.parametrize("repeat", range(REPEATS))
def test_it_passes(cluster, scenario, repeat):
    for process in scenario(cluster.start):
        assert (process.status, process.warnings) == (0, []), process.stderr
        assert process.stdout.splitlines()[-1].startswith("ok")


def test_it_fails_without_jitonce(cluster, scenario):
    """A race may be missed, so each try starts afresh, and any failure will do."""
    for attempt in range(5):
        place = cluster.root / f"attempt{attempt}"
        place.mkdir()

        def start(*command, node="a", place=place):
            return cluster.start_plain(*command, cwd=place, env={"HOME": place, "TMPDIR": place})

        try:
            failures = [process.stderr[-300:] for process in scenario(start) if process.status != 0]
        except subprocess.TimeoutExpired as error:
            failures = [error]
        if failures:
            print(f"try {attempt + 1}: {len(failures)} failed: {failures[0]}")
            return
    pytest.fail("it passed five times")
