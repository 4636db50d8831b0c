"""A kernel that can never be stored makes its ranks wait once, and never again."""

import json

from harness import WORKLOADS

PROBED = {"PYTHONPATH": WORKLOADS / "numba"}


def test_later_ranks_compile_an_unstorable_kernel_at_the_same_time(cluster, numba_python):
    def job(size):
        ranks = [["--numba=all", numba_python, WORKLOADS / "cache/unstorable.py", rank, size] for rank in range(size)]
        return [rank.stdout for rank in cluster.together(ranks, nodes=f"{size}b", env=PROBED)]

    assert job(1) == ["True\n"]
    assert job(3) == ["True\n"] * 3
    assert len(cluster.take_numba_compiles()) == 4

    assert list(cluster.store.glob("v1/objects/*/*.unstorable"))
    assert json.loads(cluster.jitonce("stats", "--json").stdout)["entries"] == 0
    cluster.jitonce("rm", "--all")
    assert not list(cluster.store.glob("v1/objects/*/*"))
