"""Devito and DOLFINx on two ranks, each on a node of its own, give the results of a run without jitonce."""

import environments
import pytest
from builders.toolchain import PROGRAMS
from harness import WORKLOADS, wait_until

pytestmark = pytest.mark.long


def devito(cluster):
    prefix = environments.prefix("devito-mpi")
    cluster.env.update(DEVITO_MPI=1, DEVITO_LOGGING="ERROR", MPICC=prefix / "bin/mpicc", MPICH_CC="gcc")
    return prefix, PROGRAMS / "devito_mpi.py"


def dolfinx(cluster):
    prefix = environments.prefix("dolfinx")
    cluster.env.update(REAL_PATH=f"{prefix}/bin:{cluster.env['REAL_PATH']}", CC="gcc")
    return prefix, WORKLOADS / "ml/dolfinx_poisson.py"


@pytest.mark.parametrize("runtime", [devito, dolfinx])
def test_cold_warm_half_warm_and_after_a_killed_builder(cluster, tools, runtime):
    prefix, script = runtime(cluster)
    program = [prefix / "bin/python", script]
    cluster.env.update(HYDRA_IFACE="lo", UCX_TLS="self,sm")

    def start(nodes, caches, store="store", plain=False):
        """`caches` names, for each rank, the directory that has the runtime's own cache."""
        ranks = []
        for node, cache in zip(nodes, caches):
            (cluster.root / cache).mkdir(exist_ok=True)
            variables = [f"{name}={cluster.root / cache}" for name in ("TMPDIR", "XDG_CACHE_HOME")]
            variables += [f"JITONCE_LOCAL={cluster.local(node)}", f"JITONCE_STORE={cluster.root / store}"]
            ranks += [":", "-n", 1, "env", *variables, *([] if plain else [cluster.binary, "run"]), *program]
        return cluster.start_plain(prefix / "bin/mpiexec", *ranks[1:])

    def kill_in_a_compile(*arguments, **options):
        tools.hold()
        tools.wait_for_first(start(*arguments, **options))
        cluster.close()
        wait_until(lambda: not cluster.processes())
        tools.release()
        tools.take()

    expected = start("ab", "pp", plain=True).wait().stdout.strip()
    count = len(tools.take())
    assert expected.startswith("2 ") and count > 0

    assert len(tools.check(start("ab", "ss"), prints=expected)) == count, "cold"
    assert tools.check(start("ab", "ss"), prints=expected) == [], "warm"
    for nodes, caches in (("ac", "ss"), ("ad", "st"), ("eb", "us")):
        assert tools.check(start(nodes, caches), prints=expected) == [], "one node warm"
    assert len(tools.check(start("fg", "sv", "empty"), prints=expected)) == count, "one own cache warm, and no entries"

    kill_in_a_compile("hi", "ww", "second")
    assert len(tools.check(start("hi", "ww", "second"), prints=expected)) == count, "after a killed builder"
    kill_in_a_compile("ab", "xx", plain=True)
    assert tools.check(start("ab", "xx"), prints=expected) == [], "after a builder that was killed without jitonce"
