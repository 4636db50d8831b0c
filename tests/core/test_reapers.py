"""A program that adopts orphans, as PID 1 or as a subreaper, does not adopt the agent."""

import os
import signal
import sys

import environments
import pytest
from harness import wait_until

SUBREAPER = "import ctypes, os, sys; ctypes.CDLL(None).prctl(36, 1, 0, 0, 0); os.execvp(sys.argv[1], sys.argv[1:])"
REAPERS = {
    "subreaper": [sys.executable, "-c", SUBREAPER],
    "pid 1": ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"],
}
CONNECT = {
    "hook": "from _jitonce import client; assert client.setting('mode')",
    "shim": "get = ctypes.CDLL(None).getenv; get.restype = ctypes.c_char_p\n"
    "assert b'/process-' in get(b'POCL_CACHE_DIR')",
}
# Its child leaves an orphan, so it must reap two processes: that shows that it is still a reaper.
PROGRAM = """
import ctypes, os, time
open("started", "w").close()
while os.path.exists("pause"):
    time.sleep(0.02)
{connect}
if os.fork() == 0:
    os.fork()
    os._exit(0)
reaped = 0
try:
    while os.wait():
        reaped += 1
except ChildProcessError:
    print(os.getpid(), reaped)
"""
THROUGH_ENV = ["sh", "-c", 'eval "$("$0" env --runtimes=+pocl)"; exec "$@"']


def start(cluster, reaper, way_in, adapter="hook"):
    if reaper == "pid 1" and os.geteuid() != 0:
        raise environments.Unavailable("a pid namespace needs root")
    program = PROGRAM.format(connect=CONNECT[adapter])
    return cluster.start_plain(*REAPERS[reaper], *way_in, sys.executable, "-c", program)


def assert_reaps(job, reaper, count):
    job.wait(timeout=60)
    assert (job.stdout, job.stderr) == (f"{1 if reaper == 'pid 1' else job.pid} {count}\n", "")


@pytest.mark.parametrize("reaper", REAPERS)
def test_the_agent_that_run_starts_is_no_child(cluster, reaper):
    assert_reaps(start(cluster, reaper, [cluster.binary, "run"]), reaper, 2)


@pytest.mark.parametrize("reaper", REAPERS)
def test_nor_is_the_one_that_replaces_a_killed_agent(cluster, reaper):
    (cluster.work / "pause").touch()
    job = start(cluster, reaper, [cluster.binary, "run"])
    wait_until((cluster.work / "started").exists)
    [agent] = wait_until(cluster.agents)
    os.kill(agent, signal.SIGKILL)
    wait_until(lambda: agent not in cluster.agents())
    (cluster.work / "pause").unlink()
    assert_reaps(job, reaper, 2)


@pytest.mark.parametrize("adapter", CONNECT)
def test_nor_is_the_one_that_a_subreapers_adapter_starts(cluster, adapter):
    assert_reaps(start(cluster, "subreaper", [*THROUGH_ENV, cluster.binary], adapter), "subreaper", 2)


def test_an_agent_that_pid_1_has_to_adopt_leaves_when_it_is_waited_for(cluster):
    assert_reaps(start(cluster, "pid 1", [*THROUGH_ENV, cluster.binary]), "pid 1", 3)
