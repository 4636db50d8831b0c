"""Real packages give the results that they give uncached, and compile each kernel once."""

import shutil
import time

import environments
import pytest
from harness import WORKLOADS
from probed import PATH, compiles_of

PROGRAMS = WORKLOADS / "numba"


@pytest.fixture
def package(cluster):
    cluster.env["PYTHONPATH"] = PROGRAMS
    return lambda environment, name: [environments.python(environment), PROGRAMS / "packages" / f"{name}.py"]


def output(process):
    assert process.wait(timeout=3600).warnings == []
    return process.stdout


@pytest.mark.long
def test_imaged11_started_four_times_a_few_seconds_apart(cluster, package, own_cache):
    command = package("numba-science", "imaged11_tensors")
    expected = output(cluster.start_plain(*command, env=own_cache))
    needed = compiles_of(cluster, "ImageD11")

    started = []
    for node in "abab":
        started.append(cluster.start(*command, node=node))
        time.sleep(3)
    assert [output(process) for process in started] == [expected] * 4
    assert compiles_of(cluster, "ImageD11") == needed
    assert len(needed) > 10

    assert output(cluster.start(*command, node="c")) == expected
    assert cluster.take_numba_compiles() == []
    print(len(needed), "compiles")


@pytest.mark.long
@pytest.mark.parametrize("variables", [{}, {"JITONCE_NUMBA": "marked", "SGKIT_DISABLE_NUMBA_CACHE": "0"}], ids=str)
def test_sgkit_on_two_dask_workers(cluster, package, own_cache, variables):
    command = package("numba-science", "sgkit_diversity")
    # Uncached workers would compile a gufunc again for each task.
    alone = cluster.start_plain(*command, "alone", env={**own_cache, "WORKDIR": cluster.home})
    cold = cluster.start(*command, env=variables)
    expected = output(alone)
    assert output(cold) == expected
    needed = compiles_of(cluster, "sgkit")
    assert len(needed) == len(set(needed)) > 4

    assert output(cluster.start(*command, env=variables, node="b")) == expected
    assert compiles_of(cluster, "sgkit") == []
    print(len(needed), "compiles")


@pytest.mark.long
@pytest.mark.parametrize("name", ["awkward_lists", "numbagg_windows", "quantecon_solvers", "sparse_products"])
def test_other_packages(cluster, package, own_cache, name):
    command = package("numba-libraries", name)
    expected = output(cluster.start_plain(*command, env=own_cache))
    assert output(cluster.start(*command)) == expected
    cluster.take_numba_compiles()
    assert output(cluster.start(*command, node="b")) == expected
    assert compiles_of(cluster, "__main__", name.partition("_")[0]) == []


@pytest.mark.long
@pytest.mark.parametrize(
    ("environment", "name"),
    [
        *(("numba-packages", name) for name in ("clifford_rotors", "datashader_plots", "numba_stats_distributions")),
        *(("numba-packages", name) for name in ("pandas_windows", "stumpy_profile", "umap_embedding")),
        *(("numba-foreign", name) for name in ("cffi_calls", "galois_fields", "kdtree_neighbours", "librosa_features")),
    ],
)
def test_a_package_compiles_nothing_when_warm(cluster, package, own_cache, environment, name):
    command = package(environment, name)
    expected = output(cluster.start_plain(*command, env=own_cache))
    assert len(cluster.take_numba_compiles()) > 5
    assert output(cluster.start(*command)) == expected
    cluster.take_numba_compiles()
    assert output(cluster.start(*command, node="b")) == expected
    assert cluster.take_numba_compiles() == []


@pytest.mark.long
@pytest.mark.parametrize(
    ("environment", "name", "source", "callee"),
    [
        ("numba-packages", "stumpy_profile", "stumpy/core.py", "_merge_topk_ρI"),  # noqa: RUF001
        ("numba-libraries", "quantecon_solvers", "quantecon/optimize/pivoting.py", "_pivoting"),
        ("numba-packages", "umap_embedding", "umap/utils.py", "tau_rand_int"),
    ],
)
def test_a_package_is_warmed_after_an_edit_to_a_callee(cluster, package, environment, name, source, callee):
    command, top = package(environment, name), source.partition("/")[0]
    shutil.copytree(next(command[0].parents[1].glob(f"lib/*/site-packages/{top}")), cluster.work / top)
    cluster.env["PYTHONPATH"] = f"{cluster.work}:{PATH}"  # the workers too must load the probe
    expected = output(cluster.start(*command))
    cold = cluster.take_numba_compiles()

    text = (cluster.work / source).read_text()
    body = text.index('"""', text.index('"""', text.index(f"def {callee}(")) + 3) + 3
    (cluster.work / source).write_text(f"{text[:body]}\n    edited = 1{text[body:]}")
    cluster.jitonce("warm", "--last", node="b")
    warmed = cluster.take_numba_compiles()
    assert any(callee in line for line in warmed)
    assert output(cluster.start(*command, node="c")) == expected
    left = cluster.take_numba_compiles()
    assert len(left) <= len(cold) / 20
    print(len(cold), "compiles cold,", len(warmed), "in warming and", len(left), "after it")
