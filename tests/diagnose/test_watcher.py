"""The agent names the deadlocks that it knows, and says nothing about anything else."""

import os
import re
import socket
import sys
from pathlib import Path

import environments
import pytest
from harness import wait_until

KILL = {"JITONCE_HANG_AFTER": "2s", "JITONCE_ON_HANG": "kill"}
QUICK = {"JITONCE_HANG_AFTER": "500ms"}
KILLED = -9


def living(session):
    """The processes left of a program, which the harness starts in a session of its own."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, _, its_session = stat.read_text().rpartition(")")[2].split()[:4]
        except (OSError, ValueError):
            continue
        if int(its_session) == session and state != "Z":
            found.append(stat.parent.name)
    return found


def check_three_hangs(cluster, programs, python, **options):
    env = {**KILL, "SLURM_PROCID": 7}
    cases = {
        "fork is stuck.*libraries: atfork_join": [programs / "atfork_join"],
        "GNU OpenMP.*libraries: libgomp": [programs / "gomp_fork"],
        r'killed by SIGABRT.*pool_abort\.py", line 15, in <module>': [python, programs / "pool_abort.py"],
    }
    started = {cause: cluster.start(*command, env=env, **options) for cause, command in cases.items()}
    for cause, process in started.items():
        report = process.wait(KILLED, timeout=60).stderr
        assert re.search(rf"host {socket.gethostname()}, rank 7, pid \d+ .*{cause}.*remedy: ", report, re.DOTALL), (
            report
        )
        assert report.count("deadlock on") == 1
        assert process.warnings == report.splitlines()
        wait_until(lambda process=process: not living(process.pid))


def test_named_and_ended_for_an_ordinary_user(ordinary, programs):
    environments.debian("system-python")
    cluster, options = ordinary
    check_three_hangs(cluster, programs, "/usr/bin/python3", **options)


def test_fork_deadlocks_of_every_kind(cluster, programs):
    cases = ("join-locker", "join-poller", "lock-order", "never-posted")
    for process in [cluster.start(programs / "atfork_cases", case, env=KILL) for case in cases]:
        assert "fork is stuck" in process.wait(KILLED, timeout=60).stderr


def test_pools_of_every_kind(cluster, programs):
    cases = [
        (sys.executable, "hang_map", "spawn", "killed by SIGSEGV"),
        (sys.executable, "hang_imap", "forkserver", "killed by SIGKILL"),
        (sys.executable, "hang_exit", "fork", "exited with status 0"),
        (environments.python("numba-0.59"), "hang_join", "fork", "exited with status 3"),
    ]
    started = [cluster.start(python, programs / "pool_cases.py", *case, env=KILL) for python, *case, _ in cases]
    for process, (_, case, _, death) in zip(started, cases):
        assert death in process.wait(KILLED, timeout=60).stderr
        assert f", in {case}\n" in process.stderr


@pytest.mark.long
@pytest.mark.parametrize("version", ["3.10", "3.12", "3.13", "3.14"])
def test_pools_of_every_python(cluster, programs, version):
    process = cluster.start(environments.python(f"python-{version}"), programs / "pool_abort.py", env=KILL)
    assert "killed by SIGABRT" in process.wait(KILLED, timeout=60).stderr


def test_hangs_are_ended_and_healthy_programs_beside_them_are_not(cluster, programs):
    environments.debian("mpi")
    forks = ("join-after-fork", "slow-handlers", "join-computer", "join-sleeper", "busy-mutex", "late-post")
    pools = ("blocked_task", "blocked_input", "blocked_callback", "blocked_thread_pool", "moved_on")
    commands = [
        *([sys.executable, programs / "healthy.py", case] for case in ("compute", "sleep", "stdin", "join", "pool")),
        *([programs / "lookalikes", case] for case in (*forks, "own-team", "omp-lock")),
        *([sys.executable, programs / "pool_cases.py", case] for case in pools),
    ]
    readers = [[sys.executable, "-c", "import sys; sys.stdin.read()"], ["cat"]]
    silent, writer = os.pipe()
    started = [cluster.start(*command, env=KILL, stdin=silent) for command in commands + readers]
    rank = [cluster.binary, "run", sys.executable, programs / "mpi_barrier.py"]
    ranks = cluster.start_plain("mpiexec.mpich", "-n", 2, *rank, env=KILL)
    # The control: a watcher that saw nothing at all would pass the rest of this test.
    check_three_hangs(cluster, programs, sys.executable)
    for process in [*started[: len(commands)], ranks]:
        assert process.wait().stderr == ""
    assert ranks.stdout == "2 ranks\n"
    os.close(writer)
    os.close(silent)
    for process in started[len(commands) :]:
        assert process.wait().stderr == ""


def test_only_the_hung_program_is_touched(cluster, programs):
    ignored = cluster.start(programs / "gomp_fork", env={**QUICK, "JITONCE_ON_HANG": "ignore"})
    reported = cluster.start("sh", "-c", f"echo before >&2; ({programs}/gomp_fork 2>/dev/null); true", env=QUICK)
    wait_until(lambda: "left as it is" in reported.stderr)
    cluster.run(programs / "gomp_fork", env=KILL, status=KILLED)
    assert (ignored.popen.poll(), ignored.stderr) == (None, "")
    assert reported.popen.poll() is None
    assert reported.stderr.startswith("before\njitonce: deadlock")
    assert reported.stderr.count("deadlock on") == 1


@pytest.mark.parametrize(
    "make", [os.pipe, lambda: [end.detach() for end in socket.socketpair()]], ids=["pipe", "socket"]
)
def test_the_report_reaches_a_launcher(cluster, programs, make):
    ours, theirs = make()
    process = cluster.start(programs / "gomp_fork", env={**KILL, **QUICK}, stderr=theirs)
    os.close(theirs)
    process.wait(KILLED, timeout=60)
    with open(ours) as stream:
        assert "GNU OpenMP" in stream.read()  # which ends only if the agent has let go
