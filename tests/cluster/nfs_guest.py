"""nfs_guest.py BINARY SCENARIO...: runs inside rigs/nfs, and prints what it saw as JSON for test_nfs.py to judge."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import FETCH, Cluster, wait_until

CLIENTS = "ab"
OUTAGE_SECONDS = 60


class Clients(Cluster):
    """The home is on NFS and no setting is made, so the store and the hooks are there too."""

    def __init__(self, binary):
        super().__init__(binary, Path(tempfile.mkdtemp(dir="/run")))
        self.env.update(HOME="/mnt/home", JITONCE_STORE=None, JITONCE_LOCAL=None)
        self.run_plain("mkdir", "-p", "/mnt/home")

    def start_plain(self, *command, node="a", **options):
        return super().start_plain("on", node, *command, env={"JITONCE_LOCAL": None}, **options)

    def start_ranks(self, seconds):
        """One rank on each client. Both have their agents by the time that this returns."""
        ranks = [self.start(*FETCH, f"--seconds={seconds}", node=node, stdin=subprocess.PIPE) for node in CLIENTS]
        for rank in ranks:
            self.builds_for([rank], f"first-{rank.pid}")
        return ranks

    def builds_for(self, ranks, *names):
        """Have the ranks ask for kernels at the same moment, and count their compiles."""
        for rank in ranks:
            rank.ask(*names)
        for rank in ranks:
            rank.wait_for_answer(*names)
        return len(self.take_builds())


def warnings_at_exit(ranks):
    for rank in ranks:
        rank.popen.stdin.close()
    return [rank.wait().stderr.splitlines() for rank in ranks]


def forty(prefix):
    return [f"{prefix}{i}" for i in range(40)]


def many_keys(clients):
    ranks = clients.start_ranks(seconds=0.1)
    return {"builds": clients.builds_for(ranks, *forty("k")), "warnings": warnings_at_exit(ranks)}


def long_compile(clients):
    """It outlasts the 15 s after which a waiter that sees no beat takes over."""
    ranks = clients.together([[*FETCH, "--seconds=25", "long"]] * 2, nodes=CLIENTS)
    return {"builds": len(clients.take_builds()), "warnings": [rank.stderr.splitlines() for rank in ranks]}


def outage(clients):
    ranks = clients.start_ranks(seconds=0.1)
    subprocess.run(["rpc.nfsd", "0"], check=True)
    stopped = time.monotonic()
    seen = {"builds during": clients.builds_for(ranks, "during1", "during2"), "stall": time.monotonic() - stopped}
    time.sleep(max(stopped + OUTAGE_SECONDS - time.monotonic(), 0))
    subprocess.run(["rpc.nfsd", "4"], check=True)
    back = time.monotonic()
    wait_until(lambda: time.sleep(1) or clients.builds_for(ranks, f"probe{time.monotonic()}") == 1, timeout=300)
    seen["recovery"] = time.monotonic() - back
    return {**seen, "builds after": clients.builds_for(ranks, *forty("after")), "warnings": warnings_at_exit(ranks)}


def vanishing_entry(clients):
    """Client b's agent is held half way through an entry, while client a removes it."""
    large = [*FETCH, f"--size={64 << 20}", "large"]
    clients.run(*large)
    wait_until(lambda: not reader_of_entry())
    rank = clients.start(*large, node="b")
    agent = wait_until(reader_of_entry)
    os.kill(agent, signal.SIGSTOP)
    clients.run_plain(clients.binary, "rm", "--all")
    os.kill(agent, signal.SIGCONT)
    return {"warnings": rank.wait().stderr.splitlines(), "builds": len(clients.take_builds())}


def reader_of_entry():
    """The guest runs nothing but this test, so a process that has a stored entry open is one of its agents."""
    for descriptor in Path("/proc").glob("[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            if descriptor.readlink().match("/mnt/home/.cache/jitonce/store/v1/objects/*/*.entry"):
                return int(descriptor.parts[2])
    return None


if __name__ == "__main__":
    binary, *scenarios = sys.argv[1:]
    print(json.dumps({name: globals()[name](Clients(binary)) for name in scenarios}))
