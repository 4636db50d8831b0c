"""The commands that go through a whole store, on 10,000 entries and on 100,000."""

import functools
import os
import subprocess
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
