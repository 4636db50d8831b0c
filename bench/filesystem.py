"""A job of 1,000 kernels on a new node, with its caches on the network filesystem."""

import time
from pathlib import Path

import environments
import rigs
from calls import calls_on, traced
from harness import wait_until
from measure import Bench, Variables, medians, row, wall_seconds

KERNELS = 1000
STALE = 3


def measure(bench: Bench) -> None:
    program = [environments.python("numba"), Path(__file__).parent / "workloads/many_kernels.py", KERNELS]
    with rigs.network_filesystem(STALE) as (writer, reader):

        def on(mount: Path) -> Variables:
            return bench.new_store() | {"JITONCE_STORE": mount / "store", "NUMBA_CACHE_DIR": mount / "numba"}

        def warm(*prefix: object) -> float:
            time.sleep(STALE)  # so that this client remembers no names
            return wall_seconds(lambda: bench.run_plain(*prefix, *program, env=on(reader)))

        log = bench.root / "calls"
        bench.start_plain(*program, env=on(writer)).wait(timeout=None)
        bench.start_plain(*traced(log), bench.binary, "run", *program, env=on(writer)).wait(timeout=None)
        row("Cold: operations on the store for each kernel", f"{len(calls_on(writer / 'store', log)) / KERNELS:.1f}")

        warm(*traced(log), bench.binary, "run")
        calls = calls_on(reader / "store", log)
        opens = sum(call.name.startswith("open") for call in calls)
        row("Warm: files and directories opened in the store", str(opens), "10", opens <= 10)
        row("Warm: all operations on the store", str(len(calls)))
        inodes = {name: len(list((writer / name).rglob("*"))) for name in ("store", "numba")}
        row("Inodes", f"{inodes['store']}, against {inodes['numba']} in Numba's cache")

        seconds = medians({"jitonce": lambda: warm(bench.binary, "run"), "own": warm}, bench.repeats)
        ours, theirs = seconds["jitonce"], seconds["own"]
        row(
            "Warm: time, against Numba's cache",
            f"{ours / theirs:.2f} × ({ours:.1f} / {theirs:.1f} s)",
            "below 1 ×",
            ours < theirs,
        )
        wait_until(lambda: not bench.agents())
