import pytest
from harness import WORKLOADS

RANKS = WORKLOADS / "ml" / "inductor_ranks.py"


@pytest.fixture
def torchrun(cluster, torch_python, free_port):
    """Runs a rank on each of two nodes, and returns the graph hits of each."""

    def run(*nodes, arguments=(), stores=(cluster.store, cluster.store)):
        job = [torch_python, "-m", "torch.distributed.run", "--nnodes=2", "--master-addr=127.0.0.1"]
        job += ["--local-addr=127.0.0.1", f"--master-port={free_port()}"]
        ranks = [
            cluster.start("--store", stores[rank], *job, f"--node-rank={rank}", RANKS, *arguments, node=node)
            for rank, node in enumerate(nodes)
        ]
        assert [rank.wait(timeout=600).warnings for rank in ranks] == [[], []]
        return [int(rank.stdout.split()[-1]) for rank in ranks]

    cluster.env["GLOO_SOCKET_IFNAME"] = "lo"
    return run


def test_two_ranks_match_eager_mode_whichever_of_them_is_warm(cluster, torchrun, compiles):
    torchrun("a", "b")
    kernels = compiles.take()
    assert len(kernels) == len(set(kernels)) >= 2

    assert torchrun("c", "d") == [2, 2]
    assert compiles.take() == []

    assert torchrun("a", "b", stores=(cluster.store, cluster.root / "empty")) == [2, 0]
    assert compiles.take() == kernels


def test_no_rank_hits_a_graph_when_ranks_talk_as_they_compile(cluster, torchrun):
    torchrun("a", "b", arguments=["sync"])
    assert torchrun("a", "b", arguments=["sync"], stores=(cluster.store, cluster.root / "empty")) == [0, 0]
