"""The commands that go through a whole store, on 10,000 entries and on 100,000; and `explain` of a large job."""

import functools
import os
import subprocess
import sys
from pathlib import Path

from harness import REPOSITORY
from measure import Bench, medians, row

COMMANDS = ["ls", "ls --json", "verify", "export all.tar.zst", "gc --max-size 1M"]


def measure(layout: str, bench: Bench) -> None:
    for count in "10000", "100000":
        subprocess.run(["go", "run", "./bench/fill", bench.root / count, count, layout], cwd=REPOSITORY, check=True)
    peaks: dict[str, float] = {}

    def run(command: str, store: Path) -> float:
        process = bench.start_plain(bench.binary, *command.split(), "--store", store, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, process.stderr
        peaks[command] = max(peaks.get(command, 0), usage.ru_maxrss * 1024 / 1e6)
        return usage.ru_utime + usage.ru_stime

    for command in COMMANDS:
        sizes = {count: functools.partial(run, command, bench.root / count / "store") for count in ("10000", "100000")}
        small, large = medians(sizes, 1 if command.startswith("gc") else bench.repeats).values()  # gc empties them
        result = f"{large / small:.1f} × ({large:.2f} / {small:.2f} s) in {peaks[command]:.0f} MB"
        row(f"`{command}`", result, "12 × in 200 MB", large <= 12 * small and peaks[command] < 200)


# A stand-in for a program that makes one closure for each value. Its keys have as many parts as Numba's.
CLOSURES = """
import sys
from _jitonce import client
count, version = sys.argv[1:]
for value in range(int(count)):
    parts = {**{f"config SETTING_{i}": "False" for i in range(40)}, "closure n": str(value), "version numba": version}
    client.once(client.Key("numba", "model.make.step", parts), load=bytes, build=bytes, dump=bytes)
"""


def measure_explain(bench: Bench) -> None:
    def run(store: Path) -> float:
        process = bench.start_plain(bench.binary, "explain", "--store", store, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, process.stderr
        return usage.ru_utime + usage.ru_stime

    for version, title in (("1", "the first run"), ("2", "a run after an upgrade")):
        for count in "600", "6000":
            bench.run("--store", bench.root / count, sys.executable, "-c", CLOSURES, count, version)
        bench.wait_for_journals()
        sizes = {count: functools.partial(run, bench.root / count) for count in ("600", "6000")}
        small, large = medians(sizes, 3 * bench.repeats).values()
        result = f"{large / small:.1f} × ({large:.2f} / {small:.3f} s)"
        row(f"`explain` of 6,000 compiles of one name against 600: {title}", result, "12 ×", large <= 12 * small)
