"""demo.py JITONCE: runs a storm of Numba processes and an edited program, each without jitonce and with it."""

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


def measure_storm(cluster, start):
    before = cpu_seconds()
    crashes, compiles = storm(cluster, start)
    seconds = cpu_seconds() - before
    later_crashes, later_compiles = storm(cluster, start)
    return {
        "crashes": crashes,
        "compiles": compiles,
        "CPU seconds": f"{seconds:.1f}",
        "crashes in a rerun": later_crashes,
        "compiles in a rerun": later_compiles,
    }


def measure_edit(cluster, start):
    source = (WORKLOADS / "numba/edited.py").read_text()
    program, rows = cluster.work / "program.py", {}
    for number, when in enumerate(("at first", "after the edit"), 1):
        program.write_text("import probe\n" + source.replace("int(sys.argv[1])", str(number)))
        before = cpu_seconds()
        start(environments.python("numba"), program, env={"PYTHONPATH": WORKLOADS / "numba"}).wait()
        rows[f"CPU seconds {when}"] = f"{cpu_seconds() - before:.1f}"
        rows[f"compiles {when}"] = len(cluster.take_numba_compiles())
    return rows


def measure(binary, trial, with_jitonce):
    with tempfile.TemporaryDirectory(prefix="jitonce-demo-") as root:
        cluster = Cluster(binary, Path(root))
        cluster.env["NUMBA_CACHE_DIR"] = cluster.root / "numba-cache"
        try:
            return trial(cluster, cluster.start if with_jitonce else cluster.start_plain)
        finally:
            cpu_seconds()
            cluster.close()


def compare(binary, trial, title):
    """Prints a table, and returns its column for Numba alone."""
    print(f"\n{title}\n", flush=True)
    alone, helped = measure(binary, trial, False), measure(binary, trial, True)
    print(f"{'':28}{'Numba alone':>14}{'jitonce run':>14}")
    for row in alone:
        print(f"{row:28}{alone[row]:>14}{helped[row]:>14}")
    return alone


def main(binary):
    print("Installing Numba, unless it is there already.", flush=True)
    environments.python("numba")
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # so that the detached agents' time counts
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    compare(binary, measure_edit, "Four kernels that use NumPy run once, and again after an edit to each of them.")
    title = f"{RANKS} processes call the same 14 kernels in different orders, starting from an empty cache."
    alone = compare(binary, measure_storm, title)
    if not alone["crashes"] + alone["crashes in a rerun"]:
        print("\nNumba's own cache came through this time. Its crashes are a race, so another run may show them.")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
