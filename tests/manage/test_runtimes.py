"""The commands beside real compilers, whose own evidence counts the compiles."""

import subprocess

import environments
import pytest
from harness import WORKLOADS, wait_until

STORM = WORKLOADS / "numba/storm.py"
STALE_KEYS = WORKLOADS / "numba/stale_keys.py"


@pytest.fixture(scope="module")
def opencl_storm(tmp_path_factory):
    environments.debian("opencl")
    program = tmp_path_factory.mktemp("opencl") / "storm"
    subprocess.run(["cc", WORKLOADS / "opencl/storm.c", "-o", program, "-lOpenCL"], check=True)
    return program


def numba_compiles(cluster):
    """Numba also reports the parts of its own library that go into each kernel."""
    return sum(line.startswith("kernels.") for line in cluster.take_numba_compiles())


def pocl_compiles(processes):
    log = "".join(process.stderr for process in processes)
    return log.count("Writing program.bc") + log.count("Linking final module")


def test_numba_storm_is_counted_shipped_and_collected(cluster, ask, numba_python):
    cluster.together([[numba_python, STORM, seed] for seed in range(4)], env={"SLURM_JOB_ID": 7})
    stats = ask("stats", "--job", 7)
    assert stats["compiles"] == stats["runtimes"]["numba"]["compiles"] == numba_compiles(cluster) == 14
    assert stats["hits"] >= 3 * 13
    assert stats["seconds_saved"] > 0
    assert (stats["bypasses"], stats["entries"]) == (0, 14)

    cluster.jitonce("export", "warm.tar.zst")
    cluster.env["JITONCE_STORE"] = cluster.root / "shipped"
    cluster.jitonce("import", "warm.tar.zst")
    cluster.run(numba_python, STORM, node="c")
    assert numba_compiles(cluster) == ask("stats", "--last")["compiles"] == 0
    assert ask("stats")["bytes"] == stats["bytes"]

    cluster.jitonce("gc", "--max-size", "1K")
    cluster.run(numba_python, STORM, node="d")
    assert numba_compiles(cluster) == ask("stats", "--last")["compiles"] == 14


def test_opencl_storm_is_counted_and_shipped(cluster, ask, opencl_storm):
    cluster.env["POCL_DEBUG"] = "llvm,general"
    assert pocl_compiles(cluster.together([[opencl_storm, first] for first in range(4)])) == 16
    wait_until(lambda: not cluster.agents())
    stats = ask("stats")
    assert stats["compiles"] == stats["runtimes"]["pocl"]["compiles"] == 16

    cluster.jitonce("export", "--runtime", "pocl", "warm.tar.zst")
    cluster.env["JITONCE_STORE"] = cluster.root / "shipped"
    cluster.jitonce("import", "warm.tar.zst")
    assert pocl_compiles([cluster.run(opencl_storm, node="c")]) == 0


def test_explain_names_each_cause(cluster, ask, numba_python):
    def causes():
        found = {kernel["name"].removeprefix("__main__."): kernel["why"] for kernel in ask("explain")["kernels"]}
        assert found.pop("helper.add") == ["cannot be cached: it is stored as a part of its caller"]
        return found

    cluster.env["JITONCE_NUMBA"] = "marked"  # so that each cause has one row, and the callee is not stored
    cluster.run(numba_python, STALE_KEYS, 1)
    assert list(causes().values()) == [["first compile: no entry has its name"]] * 7

    cluster.run(numba_python, STALE_KEYS, 2)
    assert causes() == {
        "callee_in_another_file": ["callee `helper.add` was edited, or something that it uses changed"],
        "global_value": ["global `VERSION` changed from 1 to 2"],
        "module_attribute": ["attribute `helper.K` changed from 1 to 2"],
        "overload_in_a_third_file": ["overload `stub.extension` was edited, or something that it uses changed"],
        "field_order": ["new signature (Pair(b: int64, a: int64)); the nearest entry has (Pair(a: int64, b: int64))"],
        "is_nan": ["option `fastmath` changed from True to False"],
        "invert": ["option `error_model` changed from 'numpy' to 'python'"],
    }
    one = cluster.jitonce("explain", "global_value").stdout
    assert "`VERSION`" in one
    assert "fastmath" not in one
    # This job reached the overload's new entry through its old one, so its archive needs both.
    cluster.jitonce("export", "--last", "job.tar.zst")

    cluster.run("--salt", "v2", numba_python, STALE_KEYS, 2)
    assert list(causes().values()) == [['salt changed from "" to "v2"']] * 7

    cluster.jitonce("gc", "--max-size", "1K")
    cluster.run("--salt", "v2", numba_python, STALE_KEYS, 2, node="b")
    assert [why.split()[0] for (why,) in causes().values()] == ["evicted"] * 7

    cluster.jitonce("import", "job.tar.zst")
    cluster.take_numba_compiles()
    cluster.run(numba_python, STALE_KEYS, 2, node="c")
    assert cluster.take_numba_compiles() == []


@pytest.mark.parametrize("runtime", ["opencl", pytest.param("numba", marks=pytest.mark.long)])
def test_gc_looping_during_a_storm_harms_nothing(cluster, ask, request, runtime):
    fixture = request.getfixturevalue
    command = [fixture("opencl_storm")] if runtime == "opencl" else [fixture("numba_python"), STORM]
    storm = [cluster.start(*command, i, node="ab"[i % 2]) for i in range(4 if runtime == "opencl" else 8)]
    removed = []

    def collect_until_the_end():
        removed.append(ask("gc", "--max-size", "1K")["removed"]["entries"])
        return all(process.popen.poll() is not None for process in storm)

    wait_until(collect_until_the_end, timeout=900)
    assert [process.wait().warnings for process in storm] == [[]] * len(storm)
    assert sum(removed) >= 14
    cluster.jitonce("verify")
