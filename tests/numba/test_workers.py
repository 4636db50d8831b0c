"""Threads, children and processes that are sent their kernels."""

import pytest
from harness import WORKLOADS
from probed import names_compiled

UNMARKED = "import probe, numba; probe.check(numba.njit(lambda x: x + 1)(1), 2)"


@pytest.mark.parametrize("way", ["threads", "fork", "spawn", "forkserver"])
def test_workers_share_compiles_with_each_other_and_with_a_main_thread(cluster, newest, way):
    assert cluster.run(*newest("workers", way)).warnings == []
    assert names_compiled(cluster) == ["checked", "checked", "double", "double"]
    cluster.run(*newest("workers", "threads"), node="b")
    assert names_compiled(cluster) == []


def test_kernels_from_a_notebook_cell_are_cached_where_cloudpickle_takes_them(cluster, program):
    cluster.run(*program("workers", "send"))
    assert names_compiled(cluster) == ["declared", "inner", "rowwise"]
    cluster.together([program("workers", "receive")] * 2)
    assert names_compiled(cluster) == ["elementwise", "inner"]


def test_what_was_pickled_under_jitonce_unpickles_without_it(cluster, newest, own_cache):
    (cluster.work / "cell.py").touch()  # Numba alone refuses to cache what has no file
    cluster.run(*newest("workers", "send"))
    cluster.take_numba_compiles()
    cluster.run_plain(*newest("workers", "receive"), env=own_cache)
    assert "declared" in names_compiled(cluster)


def test_unmarked_functions_are_cached_unless_that_is_switched_off(cluster, numba_python):
    for flags, compiles in (([], 1), (["--numba=all"], 0), (["--numba=marked"], 1)):
        cluster.run(*flags, numba_python, "-c", UNMARKED, env={"PYTHONPATH": WORKLOADS / "numba"})
        assert len(names_compiled(cluster)) == compiles
