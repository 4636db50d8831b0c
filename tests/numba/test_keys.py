"""A kernel is loaded whenever that is right, and never otherwise."""

import environments
import pytest
from harness import WORKLOADS
from probed import compiles_of, names_compiled

EDITED = """
import probe
from numba import njit
from numba.extending import overload
import math as m

N, m.K = {N}, {K}
leaf = njit(lambda: {leaf})
def stub(): ...
overload(stub)(lambda: lambda: {stub})

def make(c):
    @njit(cache=True, nogil={nogil})
    def kernel(x):
        return x + N + m.K + c + leaf() + stub() + {code}
    return kernel

make({c})({x})
"""


def test_every_kind_of_input_is_in_the_key(cluster, program):
    cluster.run(*program("changed_inputs", 1, "a"))
    cluster.run(*program("changed_inputs", 2, "b"))
    cluster.take_numba_compiles()
    cluster.run(*program("changed_inputs", 1, "c"))
    assert names_compiled(cluster) == []


def test_loaded_kernels_behave_as_compiled_ones(cluster, newest):
    cluster.run(*newest("features", 1))
    cluster.take_numba_compiles()
    cluster.run(*newest("features", 2, "unrelated"), node="b")
    assert names_compiled(cluster) == ["inspected", "total"]  # the second is recompiled


def test_ordinary_code_is_all_loaded(cluster, newest):
    expected = cluster.run(*newest("everyday", 2)).stdout
    cluster.take_numba_compiles()
    assert cluster.run(*newest("everyday", 3), node="b").stdout == expected
    assert cluster.take_numba_compiles() == []


@pytest.mark.long
@pytest.mark.parametrize("name", ["numba-0.59", "numba-py3.10", "numba-py3.12", "numba-py3.13", "numba-py3.14"])
def test_other_pythons_and_releases(cluster, name):
    python, programs = environments.python(name), WORKLOADS / "numba"
    for version in (1, 2):
        cluster.run(python, programs / "changed_inputs.py", version)
        cluster.run(python, programs / "features.py", version)
    for script in ("everyday.py", "storm.py"):
        cold = cluster.run(python, programs / script, 1)
        cluster.take_numba_compiles()
        warm = cluster.run(python, programs / script, 2)
        assert (warm.stdout, warm.warnings, cluster.take_numba_compiles()) == (cold.stdout, [], [])


def test_what_a_process_compiled_earlier_counts(cluster, newest):
    """Numba freezes a callee at its first compile, with its globals and its first caller's fastmath."""
    late = "callee overload intrinsic change caller overload-user intrinsic-user fast exact"
    fresh = "change caller overload-user intrinsic-user exact fast"
    expected = {
        steps: cluster.run_plain(
            *newest("history", *steps.split()), env={"NUMBA_CACHE_DIR": cluster.root / name}
        ).stdout
        for name, steps in (("late", late), ("fresh", fresh))
    }
    for steps in (late, fresh, late, fresh):
        assert cluster.run(*newest("history", *steps.split())).stdout == expected[steps]


def test_a_change_between_two_compiles_is_seen(cluster, newest):
    """Fingerprints are reused within a process."""
    assert cluster.run(*newest("rebinding", "keep")).stdout.split() == ["1"] * 8
    assert cluster.run(*newest("rebinding", "change")).stdout.split() == ["2"] * 8


def test_a_call_graph_is_described_in_linear_time(cluster, newest):
    depth = 24
    for readings in (9, 8):  # cold and warm; a compile also notes the lines of its variables, for `explain`
        described = int(cluster.run(*newest("call_graph", depth, "each", "--count")).stdout.split()[-1])
        assert depth <= described <= readings * depth


def test_a_miss_names_the_input_that_changed(cluster, numba_python):
    def run(**values):
        script = EDITED.format(**values)
        cluster.run("--numba=marked", numba_python, "-c", script, env={"PYTHONPATH": WORKLOADS / "numba"})
        assert "make.<locals>.kernel" in names_compiled(cluster)

    names = ("N", "K", "leaf", "stub", "code", "c", "x", "nogil")
    run(**dict.fromkeys(names, 0))
    run(**{**dict.fromkeys(names, 1), "x": 1.0})
    compiles = [event for event in cluster.events() if event["kind"] == "compile"]
    first, second = (event["parts"] for event in compiles)
    assert {name for name in first if first[name] != second[name]} >= {
        *("global N", "attribute m.K", "callee leaf", "code", "closure c", "signature", "option nogil")
    }
    assert {"cpu", "version numba", "config BOUNDSCHECK"} <= first.keys()


def test_configuration_counts_unless_it_cannot_change_code(cluster, newest):
    for variables, compiles in (({}, 1), ({"NUMBA_NUM_THREADS": 7}, 0), ({"NUMBA_BOUNDSCHECK": 1}, 1)):
        cluster.run(*newest("symbol_clash", "twice"), env=variables)
        assert len(compiles_of(cluster, "__main__")) == compiles
