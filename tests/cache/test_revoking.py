"""An entry is revoked when it is at fault, even if the store is full, and never for this node's own trouble."""

import os
import sys

import environments
import pytest
from harness import FETCH, wait_until

# Asks for one of fetch.py's kernels, and loads it by the statement in argv[1].
LOAD = """if True:
    import errno, os, signal, sys
    from _jitonce import client
    def load(entry):
        exec(sys.argv[1])
        return "loaded"
    def build():
        sys.exit("compiled")
    print(client.once(client.Key("fetch", "k0", {"source": "k0"}), load=load, build=build, dump=bytes))"""


def load(cluster, statement):
    return [cluster.binary, "run", sys.executable, "-c", LOAD, statement]


def with_mount(mount, *command):
    if os.geteuid() != 0:
        raise environments.Unavailable("mounting needs root")
    return ["unshare", "--mount", "sh", "-ec", f'{mount}; exec "$@"', "-", *command]


@pytest.mark.parametrize("failure", ["raise MemoryError", "raise OSError(errno.ENOSPC, 'No space left on device')"])
def test_a_load_that_fails_for_a_local_reason_revokes_nothing(cluster, failure):
    cluster.run(*FETCH, "k0")
    assert cluster.run_plain(*load(cluster, failure), node="b", status=1).stderr == "compiled\n"
    assert cluster.run_plain(*load(cluster, "pass"), node="c").stdout == "loaded\n"


def test_a_crash_on_a_full_disk_revokes_nothing(cluster):
    cluster.run(*FETCH, "k0")
    cluster.local("b").mkdir()
    crash = "os.system('cat /dev/zero >$JITONCE_LOCAL/filler'); os.kill(os.getpid(), signal.SIGBUS)"
    small = "mount -t tmpfs -o size=100m,mode=700 none $JITONCE_LOCAL"
    assert "No space" in cluster.run_plain(*with_mount(small, *load(cluster, crash)), node="b", status=-7).stderr
    wait_until(lambda: not cluster.agents())
    assert cluster.run_plain(*load(cluster, "pass"), node="c").stdout == "loaded\n"


def test_a_node_remembers_a_revocation_that_the_store_cannot_take(cluster):
    cluster.run(*FETCH, "k0")
    read_only = "mount --bind $JITONCE_STORE $JITONCE_STORE; mount -o remount,bind,ro $JITONCE_STORE"
    for statement in ("raise ValueError('a bad entry')", "pass"):
        job = cluster.run_plain(*with_mount(read_only, *load(cluster, statement)), node="b", status=1)
        assert job.stderr.endswith("compiled\n")
        wait_until(lambda: not cluster.agents())
