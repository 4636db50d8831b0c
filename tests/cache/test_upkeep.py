"""Nobody has to run `jitonce gc`, whether the jobs never pause or their agents never outlive them."""

import sys
import time

import pytest
from harness import FETCH, WORKLOADS, size_of

SHORT_TASKS = WORKLOADS / "cache/short_tasks.py"
CAP = 2 << 20
COMMON = [f"common-{number}" for number in range(40)]


@pytest.mark.parametrize("tasks", [60, pytest.param(2000, marks=pytest.mark.long)])
def test_short_tasks_whose_agents_are_killed_keep_the_store_and_the_node_small(cluster, tasks):
    task = [cluster.binary, "run", f"--max-size={CAP}", *FETCH, "--size=20000", *COMMON, "own-{}-a", "own-{}-b"]
    began = time.monotonic()
    driver = cluster.start_plain(sys.executable, SHORT_TASKS, tasks, *task).wait(timeout=1800)
    tasks_per_second = tasks / (time.monotonic() - began)
    assert (driver.stdout, driver.stderr) == (f"{tasks}\n", "")

    [scratch] = cluster.local("a").iterdir()
    counts = {name: len(list(scratch.glob(name))) for name in ("agents/*", "private/*", "**/*")}
    print(f"store {size_of(cluster.store) / CAP:.2f} of its cap, node {size_of(scratch) / CAP:.2f}, {counts}")
    assert size_of(cluster.store) <= 1.5 * CAP
    assert size_of(scratch / "tier") <= 1.5 * CAP
    assert max(counts["agents/*"], counts["private/*"]) < 10 + 3 * tasks_per_second  # a sweep spares the latest
    assert counts["**/*"] < 1000
    assert not [path for path in cluster.entry_files() if b"common-" in path.read_bytes()]

    cluster.run(*FETCH, "--size=20000", *COMMON, node="b")
    assert [name for name in cluster.take_builds() if name in COMMON] == sorted(COMMON)


def test_a_job_that_is_killed_after_its_last_compile_has_packed_most_of_its_entries(cluster):
    task = [cluster.binary, "run", *FETCH, "--seconds=0.01", *range(300)]
    assert cluster.run_plain(sys.executable, SHORT_TASKS, 1, *task).stdout == "1\n"
    assert len(cluster.entry_files()) < 150


def test_a_job_that_never_pauses_stays_near_the_cap(cluster):
    job = cluster.start(f"--max-size={CAP}", *FETCH, "--size=100000", "--seconds=0.15", *range(80))
    store, node = [], []
    while job.popen.poll() is None:
        store.append(size_of(cluster.store))
        node.append(size_of(cluster.local("a")))
        time.sleep(0.2)
    print(f"at most: store {max(store) / CAP:.2f} of its cap, node {max(node) / CAP:.2f}")
    assert (job.wait().stderr, len(cluster.take_builds())) == ("", 80)
    assert CAP / 2 < max(store) <= 2 * CAP
    assert CAP / 2 < max(node) <= 2 * CAP
