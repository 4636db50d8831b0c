import json
import re

import environments
import pytest
from harness import WORKLOADS

STORM = WORKLOADS / "ml" / "jax_storm.py"
CHAINS = ["chain0", "chain1", "chain2", "chain3"]


def dumping(cluster, label):
    return {"XLA_FLAGS": f"--xla_dump_to={cluster.work}/dumps/{label}"}


def take_compiles(cluster):
    """XLA dumps each module that it compiles."""
    names = []
    for dump in cluster.work.glob("dumps/*/*before_optimizations.txt"):
        names += re.findall(r"jit_(chain\d|total)", dump.name)
        dump.unlink()
    return sorted(names)


def finish(processes):
    assert [process.wait().warnings for process in processes] == [[]] * len(processes)


def test_four_processes_on_two_nodes_compile_each_function_once(cluster, ml_python):
    own_cache = cluster.home / "jax"
    cluster.env["JAX_COMPILATION_CACHE_DIR"] = own_cache

    finish([cluster.start(ml_python, STORM, node="ab"[i % 2], env=dumping(cluster, i)) for i in range(4)])
    assert take_compiles(cluster) == CHAINS

    assert cluster.run(ml_python, STORM, node="c", env=dumping(cluster, "warm")).stderr == ""
    assert take_compiles(cluster) == []
    assert not own_cache.exists()

    cluster.run("--runtimes=-jax", ml_python, STORM, node="c", env=dumping(cluster, "alone"))
    assert take_compiles(cluster) == CHAINS
    assert own_cache.exists()


def test_the_processes_of_one_job_share_what_any_of_them_compiles(cluster, ml_python, free_port):
    def run_job(nodes):
        port = free_port()
        ranks = enumerate(nodes)
        finish([cluster.start(ml_python, STORM, port, i, 2, node=node, env=dumping(cluster, i)) for i, node in ranks])
        return take_compiles(cluster)

    assert run_job("ab") == [*CHAINS, "total"]
    assert run_job("cd") == []


@pytest.mark.parametrize("environment", ["ml", pytest.param("ml-oldest", marks=pytest.mark.long)])
def test_loaded_functions_use_the_devices_and_callbacks_of_their_own_process(cluster, environment):
    program = [environments.python(environment), WORKLOADS / "ml" / "jax_features.py"]
    assert cluster.run(*program, 1).warnings == []
    entries = cluster.entry_files()

    warm = cluster.run(*program, -1, node="b")
    assert (warm.stdout, warm.stderr) == (cluster.run_plain(*program, -1).stdout, "")
    assert cluster.entry_files() == entries != []


@pytest.mark.parametrize("environment", ["ml", pytest.param("ml-oldest", marks=pytest.mark.long)])
def test_a_function_with_a_host_callback_is_counted_in_every_run(cluster, environment):
    program = """if True:
        import jax, numpy
        jax.jit(lambda x: x + 1)(numpy.float32(1))
        jax.jit(lambda x: jax.pure_callback(numpy.negative, x, x))(numpy.float32(1))
    """
    for node in "ab":
        cluster.run(environments.python(environment), "-c", program, node=node, env=dumping(cluster, node))
        dumped = list(cluster.work.glob(f"dumps/{node}/*before_optimizations.txt"))
        stats = json.loads(cluster.jitonce("stats", "--last", "--json").stdout)
        assert (stats["compiles"] + stats["bypasses"], stats["hits"]) == (len(dumped), 2 - len(dumped))
        assert bool(stats["seconds_compiling"]) == bool(dumped)
        print(node, stats["compiles"], stats["bypasses"], cluster.jitonce("explain").stdout)
    assert stats["compiles"] == 0


def test_what_was_compiled_for_one_thread_is_not_given_to_many(cluster, ml_python):
    program = """if True:
        import jax
        shape = jax.ShapeDtypeStruct((2048, 2048), "float32")
        print(jax.jit(lambda x: jax.numpy.arctan2(x[::-1], x)).lower(shape).compile().as_text().count('["2"]') > 0)
    """
    is_parallel = [cluster.run(ml_python, "-c", program, env={"PJRT_NPROC": n}).stdout for n in (1, 2)]
    assert is_parallel == ["False\n", "True\n"]


def test_a_custom_partitioning_rule_is_never_stored(cluster, ml_python):
    program = """if True:
        import jax, numpy as np
        from jax.experimental.custom_partitioning import custom_partitioning
        sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "x"), jax.sharding.PartitionSpec("x"))
        triple = custom_partitioning(lambda x: 3 * x)
        triple.def_partition(lambda mesh, *_: (mesh, lambda x: 3 * x, sharding, (sharding,)), sharding_rule="i -> i")
        print(jax.jit(triple, in_shardings=sharding)(np.arange(4)))
    """
    assert cluster.run(ml_python, "-c", program, env={"JAX_NUM_CPU_DEVICES": 2}).stdout == "[0 3 6 9]\n"
    assert cluster.entry_files() == []
