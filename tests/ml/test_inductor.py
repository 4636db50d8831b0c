import environments
import pytest
from harness import WORKLOADS

RANKS = WORKLOADS / "ml" / "inductor_ranks.py"

# Probes of the vector units and precompiled headers cost more than these few kernels.
QUICK = {"TORCHINDUCTOR_VEC_ISA_OK": 0, "TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS": 0}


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


@pytest.mark.long
def test_two_ranks_match_eager_mode_whichever_of_them_is_warm(cluster, torchrun, compiles):
    torchrun("a", "b")
    kernels = compiles.take()
    assert len(kernels) == len(set(kernels)) >= 2

    assert torchrun("c", "d") == [2, 2]
    assert compiles.take() == []

    assert torchrun("a", "b", stores=(cluster.store, cluster.root / "empty")) == [2, 0]
    assert compiles.take() == kernels


@pytest.mark.long
def test_no_rank_hits_a_graph_when_ranks_meet_as_they_compile(cluster, torchrun):
    cluster.env.update(QUICK)
    torchrun("a", "b", arguments=["meet"])
    assert torchrun("a", "b", arguments=["meet"], stores=(cluster.store, cluster.root / "empty")) == [0, 0]


def test_the_last_stage_of_tuning_reaches_other_nodes(cluster, torch_python):
    """Only kernels for a GPU are tuned, so this calls the cache as such a kernel would."""
    program = """if True:
        from types import SimpleNamespace
        from torch._inductor.codecache import cache_dir
        from torch._inductor.runtime.autotune_cache import AutotuneCache
        configs = [SimpleNamespace(kwargs={"XBLOCK": size}, num_warps=4, num_stages=1) for size in (64, 128)]
        cache = AutotuneCache.create({}, f"{cache_dir()}/ab/kernel.py", "configs")
        best = cache.read_best({}, configs)
        print(best and best.kwargs)
        for config in () if best else configs:
            cache.save(config, 0)
    """
    outputs = [cluster.run(torch_python, "-c", program, node=node).stdout for node in "ab"]
    assert outputs == ["None\n", "{'XBLOCK': 128}\n"]


@pytest.mark.long
def test_each_range_of_shapes_gets_its_own_graph(cluster, torch_python, compiles):
    program = """if True:
        import sys, torch
        from torch._dynamo.utils import counters
        x = torch.rand(int(sys.argv[1]))
        def function(x):
            return x[:8].sin() + 1
        torch.testing.assert_close(torch.compile(function, dynamic=True)(x), function(x))
        print(counters["inductor"]["fxgraph_cache_hit"])
    """
    cluster.env.update(QUICK)
    hits = [int(cluster.run(torch_python, "-c", program, size).stdout) for size in (4, 16, 5, 17)]
    assert hits == [0, 0, 1, 1]

    compiles.take()
    assert cluster.run(torch_python, "-c", program, 4, env={"TORCHINDUCTOR_FORCE_DISABLE_CACHES": 1}).stdout == "0\n"
    assert len(compiles.take()) == 1


@pytest.mark.long
@pytest.mark.parametrize("environment", ["torch", "torch-oldest"])
def test_a_model_gets_the_code_and_the_results_that_it_gets_without_jitonce(
    cluster, torch_python, compiles, environment
):
    program = [environments.python(environment), WORKLOADS / "ml" / "inductor_model.py"]
    cluster.env["CONDA_PREFIX"] = environments.prefix(environment)  # conda-forge's torch 2.6 needs it
    expected = cluster.run_plain(*program).stdout
    kernels = compiles.take()
    assert kernels

    for node, builds in [("a", len(kernels)), ("b", 0)]:
        process = cluster.run(*program, node=node)
        assert (process.stdout, process.warnings, len(compiles.take())) == (expected, [], builds)


@pytest.mark.long
def test_compiles_go_on_after_a_cleaner_empties_scratch(cluster):
    script = """if True:
        import os, torch
        for function in (lambda x: x * 2 + 1), (lambda x: x * x + 4):
            print(torch.compile(function)(torch.ones(1)).item())
            os.system('for scratch in "$JITONCE_LOCAL"/*; do mv "$scratch" wiped; rm -r wiped; done')"""
    job = cluster.run(environments.python("torch"), "-c", script)
    assert (job.stdout, job.warnings) == ("3.0\n5.0\n", [])
