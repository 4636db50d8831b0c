"""The agent under load, and many agents that wait."""

import json
import statistics
import subprocess
import time
from pathlib import Path

from calls import calls_on, traced
from harness import FETCH, REPOSITORY, wait_until
from measure import Bench, medians, ratio_row, row

AGENTS, COMPILE_SECONDS = 64, 30


def measure_load(bench: Bench) -> None:
    program = bench.root / "load"
    subprocess.run(["go", "build", "-o", program, "./bench/load"], cwd=REPOSITORY, check=True)
    lone_hits: dict[int, list[float]] = {100: [], 1000: []}
    peaks = []

    def load(entries: int) -> float:
        wait_until(lambda: not bench.agents())
        result = json.loads(bench.run(program, entries, env=bench.new_store()).stdout)
        status = Path(f"/proc/{bench.agents()[0]}/status").read_text()
        peaks.append(int(status.split("VmHWM:")[1].split()[0]) / 1000)
        lone_hits[entries].append(result["lone_hit_microseconds"])
        return float(result["seconds"])

    seconds = medians({"few": lambda: load(100), "many": lambda: load(1000)}, bench.repeats)
    row("256 clients, 1,000 entries of 50 KB: peak resident memory", f"{max(peaks):.0f} MB", "64 MB", max(peaks) < 64)
    lone = statistics.median(lone_hits[1000])
    row("A lone hit, median", f"{lone:.0f} µs", "200 µs", lone < 200)
    ratio_row("Time for 1,000 entries, against 100", seconds["many"], seconds["few"], 11)


def measure_waiting(bench: Bench) -> None:
    leader = bench.start(*FETCH, "--until=finish", "k", node="leader")
    wait_until((bench.work / "built").exists)
    logs = [bench.root / f"calls-{node}" for node in range(AGENTS)]
    waiters = [bench.start_plain(*traced(log), bench.binary, "run", *FETCH, "k", node=log.name) for log in logs]
    wait_until(lambda: all(log.exists() and calls_on(bench.store, log) for log in logs))
    time.sleep(COMPILE_SECONDS)
    ended = time.time()
    (bench.work / "finish").touch()
    for process in [leader, *waiters]:
        process.wait()

    compiles = len(bench.take_builds())
    row(f"{AGENTS} agents wait on one {COMPILE_SECONDS} s compile: compiles", str(compiles), "1", compiles == 1)
    histories = [[call.time for call in calls_on(bench.store, log)] for log in logs]
    rate = max(len(times) / (ended - times[0]) for times in histories)
    row("Operations a second by the busiest, from its first to its last", f"{rate:.2f}", "2", rate <= 2)
    steady = sum(ended - 10 < at < ended for times in histories for at in times) / 10 / AGENTS
    row("Operations a second by each, in the last 10 s", f"{steady:.2f}")
    # An agent writes its journal once its program has confirmed the hit.
    served = max(path.stat().st_mtime for path in bench.store.glob("v1/journal/*")) - ended
    row("From the compile's end until the last is served", f"{served:.2f} s", "2 s", served <= 2)
