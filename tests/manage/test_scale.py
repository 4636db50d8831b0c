import os
import subprocess

import pytest
from harness import REPOSITORY

COMMANDS = {
    "ls": ["ls"],
    "ls --json": ["ls", "--json"],
    "verify": ["verify"],
    "export": ["export", "all.tar.zst"],
    "gc": ["gc", "--max-size", "1M"],
}


def measure(cluster, arguments):
    """CPU seconds, and the peak of memory in MB. Other heavy work on the machine spoils the times."""
    process = cluster.start_plain(cluster.binary, *arguments, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, process.stderr
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


@pytest.mark.long
@pytest.mark.parametrize("layout", ["loose", "packed"])
def test_ten_times_the_entries_take_ten_times_as_long(cluster, ask, layout):
    stores = []
    for count in (10_000, 100_000):
        fill = ["go", "run", "./tests/manage/fill", cluster.root / str(count), str(count), layout]
        subprocess.run(fill, cwd=REPOSITORY, check=True)
        stores.append(cluster.root / str(count) / "store")
        assert ask("stats", "--store", stores[-1])["entries"] == count
    rows = []
    for name, arguments in COMMANDS.items():
        (small, _), (large, memory) = (measure(cluster, [*arguments, "--store", store]) for store in stores)
        rows.append((name, small, large, memory))
    for name, small, large, memory in rows:
        print(f"{name}: {small:.2f} s, then {large:.2f} s ({large / small:.1f} times) in {memory:.0f} MB")
    assert [name for name, small, large, memory in rows if memory >= 200 or large > 12 * small] == []
