"""Whatever is amiss, the program gets its result."""

import pytest
from harness import WORKLOADS, files_under
from probed import names_compiled

# Runs a workload after altering Numba as another release might, before the hook sees it.
ALTERED = """
import runpy, sys
import _jitonce
hooks = _jitonce._pending.pop("numba")
import numba.np.ufunc.wrappers
{alteration}
_jitonce._pending["numba"] = hooks
_jitonce.start()
sys.argv[1:] = ["none"]
runpy.run_module("troubles", run_name="__main__")
"""
SWITCHED_OFF = """
import os, numba, _jitonce
os.environ.update(JITONCE_MODE="bypass", NUMBA_CACHE_DIR=os.environ["OWN_CACHE"])
_jitonce.start()
numba.config.reload_config()
numba.guvectorize(["f8[:], f8[:]"], "(n)->()", cache=True)(lambda x, out: None)
"""
ALTERATIONS = {
    "older": "numba.version_info = numba.version_info._replace(short=(0, 56))",
    "renamed": "del numba.np.ufunc.wrappers._GufuncWrapper.build",
}


def own_cache_files(cluster):
    return [*files_under(cluster.root, "*.nb[ic]"), *WORKLOADS.rglob("troubles*.nb[ic]")]


def test_an_entry_that_raises_while_loading_is_a_miss(cluster, newest):
    for trouble, compiles in (("none", 1), ("unloadable", 1), ("none", 0)):
        cluster.run(*newest("troubles", trouble))
        assert len(names_compiled(cluster)) == compiles


@pytest.mark.parametrize("trouble", ["unmarked", "untraceable"])
def test_code_with_an_address_that_cannot_be_bound_is_not_stored(cluster, newest, trouble):
    assert cluster.run(*newest("troubles", trouble)).warnings == []
    assert cluster.entry_files() == []
    assert ["an address" in event["not_kept"] for event in cluster.events() if "name" in event] == [True]


def test_recompile_compiles(cluster, newest):
    cluster.run(*newest("troubles", "recompile"))
    assert len(names_compiled(cluster)) == 2


@pytest.mark.parametrize("name", ALTERATIONS)
def test_an_unknown_numba_costs_one_warning_and_shares_no_cache(cluster, numba_python, name):
    script = ALTERED.format(alteration=ALTERATIONS[name])
    process = cluster.run(numba_python, "-c", script, env={"PYTHONPATH": WORKLOADS / "numba"})
    assert ["cannot hook Numba" in line for line in process.warnings] == [True]
    assert (len(names_compiled(cluster)), own_cache_files(cluster), cluster.entry_files()) == (1, [], [])


def test_isolated_python_shares_no_cache(cluster, numba_python):
    script = f"import sys; sys.path.insert(0, {str(WORKLOADS / 'numba')!r}); import troubles"
    for _ in range(2):
        cluster.run(numba_python, "-I", "-B", "-c", script, "none")
        assert len(cluster.take_numba_compiles()) == 1
    assert list(WORKLOADS.rglob("troubles*.nb[ic]")) == []


def test_a_runtime_that_is_left_alone_keeps_its_own_cache(cluster, newest, own_cache):
    for compiles in (1, 0):
        cluster.run("--runtimes=-numba", *newest("troubles", "none"), env=own_cache)
        assert len(names_compiled(cluster)) == compiles
    assert cluster.entry_files() == []


def test_a_gufunc_uses_numbas_own_cache_once_the_hook_is_switched_off(cluster, numba_python, own_cache):
    script = cluster.work / "job.py"
    script.write_text(SWITCHED_OFF)
    cluster.run(numba_python, script, env={"OWN_CACHE": own_cache["NUMBA_CACHE_DIR"]})
    assert len(list(own_cache["NUMBA_CACHE_DIR"].rglob("*.nbc"))) == 2  # the kernel and its loop


def test_nothing_of_the_hook_loads_until_numba_does(cluster, numba_python):
    script = "import sys; print([name for name in sys.modules if 'numba' in name or '_jitonce.' in name])"
    assert cluster.run(numba_python, "-c", script).stdout == "[]\n"
