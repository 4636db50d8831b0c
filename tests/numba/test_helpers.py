"""The helpers that kernels are built from, such as Numba's np.mean, are entries of their own."""

import json

import pytest
from harness import WORKLOADS

PROBED = {"PYTHONPATH": WORKLOADS / "numba"}

TWO_KERNELS = """
import sys, numpy as np, probe
from numba import njit

N = int(sys.argv[1])
print(njit(cache=True)(lambda a: a.mean() + N)(np.ones(3)), njit(lambda a: a.prod() + N)(np.ones(3)))
"""


def functions_compiled(cluster):
    return [line.split()[0] for line in cluster.take_numba_compiles()]


@pytest.mark.parametrize("size", ["few", pytest.param("many", marks=pytest.mark.long)])
def test_an_edited_kernel_is_built_from_loaded_helpers_and_has_the_same_code(cluster, program, size):
    plain = cluster.start_plain(*program("optimised_code", 2, size))
    cluster.run(*program("optimised_code", 1, size), node="a")
    plain.wait(timeout=600)
    assert any(name.startswith("numba.") for name in functions_compiled(cluster))

    edited = cluster.run(*program("optimised_code", 2, size), node="b")
    assert edited.stdout.splitlines() == plain.stdout.splitlines()
    assert " fast " in edited.stdout and not edited.stderr
    # Numba writes a function of its own for each expression of arrays, and this is part of the edited kernel.
    compiled = {name.rpartition(".")[2] for name in functions_compiled(cluster) if "__numba_array_expr" not in name}
    assert compiled == {"reductions"} | ({"sorting", "containers"} if size == "many" else set())


def test_mode_marked_keeps_the_helpers_of_marked_functions_and_commands_sum_them_up(cluster, numba_python):
    for edit in (1, 2):
        cluster.take_numba_compiles()
        cluster.run("--numba", "marked", numba_python, "-c", TWO_KERNELS, edit, env=PROBED)
    helpers = [name for name in functions_compiled(cluster) if name.startswith("numba.")]
    assert any("prod" in name for name in helpers) and not any("mean" in name for name in helpers)

    stats = json.loads(cluster.jitonce("stats", "--last", "--json").stdout)
    assert (stats["compiles"], stats["hits"], stats["entries"], list(stats["runtimes"])) == (1, 0, 2, ["numba"])
    assert (stats["helpers"]["hits"], stats["helpers"]["compiles"]) == (1, 1)  # mean and prod
    assert len(json.loads(cluster.jitonce("ls", "--json").stdout)) == 2
    listed = json.loads(cluster.jitonce("ls", "--runtime", "numba-helper", "--json").stdout)
    assert len(listed) == stats["helpers"]["entries"] > 0
    for command in (["stats"], ["ls"], ["report", "-o", "-"]):
        lines = cluster.jitonce(*command).stdout.splitlines()
        assert ["array_mean" in line for line in lines if "helper" in line.lower()] == [False]


def test_the_hook_keeps_no_function_alive(cluster, newest):
    plain = cluster.start_plain(*newest("short_lived"))
    cold, warm = (cluster.run(*newest("short_lived")).stdout for _ in range(2))
    assert int(warm) == int(cold) == int(plain.wait().stdout) == 0
