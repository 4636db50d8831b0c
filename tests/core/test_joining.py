"""A program reaches its run's agent without starting a helper, unless that agent would be the wrong one."""

import os
import signal
import socket
import sys

import environments
import pytest
from harness import FETCH, wait_until

INVITED = ["sh", "-c", 'until [ -e "$JITONCE_INTERNAL_PRIVATE/agent" ]; do sleep 0.02; done; exec "$@"', "-"]
# The shim spawns behind Python's back, but a child's page faults are counted whoever starts it.
COUNT_HELPERS = """
import resource
before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt
{}
print("helper" if resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt > before else "direct")
"""
ADAPTERS = {
    "hook": "from _jitonce import client; assert client.setting('mode')",
    "shim": "import ctypes; get = ctypes.CDLL(None).getenv; get.restype = ctypes.c_char_p\n"
    "assert b'/process-' in get(b'POCL_CACHE_DIR')",
}


@pytest.fixture(params=ADAPTERS)
def adapter(request):
    return [sys.executable, "-c", COUNT_HELPERS.format(ADAPTERS[request.param])]


def needs_root():
    if os.geteuid() != 0:
        raise environments.Unavailable("changing a process's namespaces or user needs root")


@pytest.mark.parametrize("between", [[], ["env", "UNRELATED=1"], ["timeout", "300"]], ids=["itself", "env", "child"])
def test_a_program_joins_its_runs_agent(cluster, adapter, between):
    done = cluster.run("--runtimes=+pocl", *INVITED, *between, *adapter, node="long" * 40)
    assert (done.stdout, done.stderr) == ("direct\n", "")


@pytest.mark.parametrize("change", ["JITONCE_SALT=x", "HOME=/", "PMI_RANK=3", "SLURM_STEP_ID=1", "TMPDIR=/var/tmp"])
def test_other_variables_are_read_afresh(cluster, adapter, change):
    assert cluster.run("--runtimes=+pocl", *INVITED, "env", change, *adapter).stdout == "helper\n"


@pytest.mark.parametrize("between", [["unshare", "--mount"], ["setpriv", "--groups=1234"]], ids=["mounts", "groups"])
def test_another_view_of_the_files_has_another_agent(cluster, adapter, between):
    needs_root()
    assert cluster.run("--runtimes=+pocl", *INVITED, *between, *adapter).stdout == "helper\n"


def test_a_salt_that_the_job_sets_is_in_the_key(cluster):
    for salt in ("a", "b", "a"):
        cluster.run(*INVITED, "env", f"JITONCE_SALT={salt}", *FETCH, "k")
    assert cluster.take_builds() == ["k", "k"]


def test_a_strangers_socket_is_told_nothing(cluster, adapter, monkeypatch):
    needs_root()
    monkeypatch.chdir(cluster.work)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("strangers")
        os.seteuid(1234)
        try:
            listener.listen()
        finally:
            os.seteuid(0)
        relink = ["sh", "-c", 'ln -sf "$PWD/strangers" "$JITONCE_INTERNAL_PRIVATE/agent"; exec "$@"', "-"]
        assert cluster.run("--runtimes=+pocl", *INVITED, *relink, *adapter).stdout == "helper\n"
        listener.setblocking(False)
        with listener.accept()[0] as connection:
            assert connection.recv(1) == b""


def test_a_dead_agents_link_is_passed_over(cluster, adapter):
    pause = ["sh", "-c", 'touch paused; until [ -e go ]; do sleep 0.02; done; exec "$@"', "-"]
    program = cluster.start("--runtimes=+pocl", *INVITED, *pause, *adapter)
    wait_until((cluster.work / "paused").exists)
    os.kill(cluster.agents()[0], signal.SIGKILL)
    wait_until(lambda: not cluster.agents())
    (cluster.work / "go").touch()
    assert (program.wait().stdout, program.stderr) == ("helper\n", "")
