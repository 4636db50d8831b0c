"""storm.py has one kernel of each kind, 14 in all."""

import os
import shutil
import sys

import pytest
from harness import REPOSITORY, WORKLOADS
from probed import compiles_of

KERNELS = 14


def storm(cluster, program, trial=0):
    ranks = cluster.together([program("storm", f"{trial}-{rank}") for rank in range(8)])
    assert [rank.stderr for rank in ranks] == [""] * 8
    return compiles_of(cluster, "kernels")


def copy_of_sources(cluster):
    return shutil.copytree(WORKLOADS / "numba", cluster.root / "elsewhere")


def contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_eight_ranks_on_two_nodes_compile_each_kernel_once(cluster, program):
    assert len(storm(cluster, program)) == KERNELS
    assert any(event["runtime"] == "numba-wrapper" for event in cluster.events() if event["kind"] == "hit")

    python, _ = program("storm")
    cluster.run(*program("storm"), node="c")
    cluster.run(python, copy_of_sources(cluster) / "storm.py", node="d")
    assert cluster.take_numba_compiles() == []


@pytest.mark.long
@pytest.mark.parametrize("trial", range(1, 21))
def test_every_storm_does(cluster, newest, trial):
    assert len(storm(cluster, newest, trial)) == KERNELS


def test_nocache_compiles_everything_and_leaves_nothing(cluster, numba_python):
    script = copy_of_sources(cluster) / "storm.py"
    for _ in range(2):
        cluster.run("--mode=nocache", numba_python, script)
        assert len(compiles_of(cluster, "kernels")) == KERNELS
    names = [name for _, _, names in os.walk(cluster.root) for name in names]  # it allows for folders that vanish
    assert [name for name in names if name.endswith((".nbi", ".nbc", ".entry"))] == []


def test_readonly_loads_and_leaves_the_store_unchanged(cluster, newest):
    cluster.run(*newest("symbol_clash", "twice"))
    cluster.take_numba_compiles()
    before = contents(cluster.store)
    cluster.run("--mode=readonly", *newest("symbol_clash", "caller"), node="b")
    assert len(compiles_of(cluster, "__main__")) == 2  # thrice and caller
    cluster.run("--mode=readonly", *newest("symbol_clash", "caller"), node="b")
    assert compiles_of(cluster, "__main__") == []
    assert contents(cluster.store) == before


def test_kernels_and_wrappers_can_be_lost_apart(cluster, newest):
    for lost in ("numba", "numba-wrapper"):
        cluster.run(*newest("gufunc_race", "check"), node=f"before-{lost}")
        keys = {event["key"] for event in cluster.events() if event.get("runtime") == lost}
        doomed = [path for path in cluster.entry_files() if any(key[8:] in path.name for key in keys)]
        assert doomed
        for path in doomed:
            path.unlink()
        cluster.take_numba_compiles()
        cluster.run(*newest("gufunc_race", "check"), node=f"after-{lost}")
        assert len(compiles_of(cluster, "__main__")) == (lost == "numba")


@pytest.mark.long
def test_the_demo_sets_the_two_side_by_side(cluster):
    demo = cluster.run_plain(sys.executable, REPOSITORY / "tests/demo.py", cluster.binary)
    rows = {line[:28].strip(): line[28:].split() for line in demo.stdout.splitlines()}
    assert (rows["compiles"][-1], rows["compiles in a rerun"][-1], rows["crashes"][-1]) == ("14", "0", "0")
    alone, helped = map(int, rows["compiles after the edit"])
    assert 4 <= helped < alone / 4
