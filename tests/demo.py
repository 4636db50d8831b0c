"""demo.py JITONCE: runs the same storm of Numba processes without jitonce and with it, and compares them."""

import ctypes
import os
import resource
import sys
import tempfile
from pathlib import Path

import environments
from harness import WORKLOADS, Cluster
from probed import compiles_of

RANKS = 8
_PR_SET_CHILD_SUBREAPER = 36


def storm(cluster, start):
    """Returns the numbers of crashes and of compiles."""
    python = environments.python("numba")
    ranks = [start(python, WORKLOADS / "numba/storm.py", rank, node="ab"[rank % 2]) for rank in range(RANKS)]
    crashes = sum(rank.wait(None).status != 0 for rank in ranks)
    return crashes, len(compiles_of(cluster, "kernels"))


def cpu_seconds():
    """Of all that was started so far, once the agents have left too."""
    try:
        while True:
            os.wait()
    except ChildProcessError:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime


def measure(binary, with_jitonce):
    with tempfile.TemporaryDirectory(prefix="jitonce-demo-") as root:
        cluster = Cluster(binary, Path(root))
        cluster.env["NUMBA_CACHE_DIR"] = cluster.root / "numba-cache"
        start = cluster.start if with_jitonce else cluster.start_plain
        try:
            before = cpu_seconds()
            crashes, compiles = storm(cluster, start)
            seconds = cpu_seconds() - before
            later_crashes, later_compiles = storm(cluster, start)
            cpu_seconds()
        finally:
            cluster.close()
    return {
        "crashes": crashes,
        "compiles": compiles,
        "CPU seconds": f"{seconds:.1f}",
        "crashes in a rerun": later_crashes,
        "compiles in a rerun": later_compiles,
    }


def main(binary):
    print("Installing Numba, unless it is there already.", flush=True)
    environments.python("numba")
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # so that the detached agents' time counts
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    print(
        f"{RANKS} processes call the same 14 kernels in different orders, starting from an empty cache.\n", flush=True
    )
    alone, helped = measure(binary, False), measure(binary, True)
    print(f"{'':24}{'Numba alone':>14}{'jitonce run':>14}")
    for row in alone:
        print(f"{row:24}{alone[row]:>14}{helped[row]:>14}")
    if not alone["crashes"] + alone["crashes in a rerun"]:
        print("\nNumba's own cache came through this time. Its crashes are a race, so another run may show them.")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
