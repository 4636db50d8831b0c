import probed
import pytest
import wheels
from harness import WORKLOADS


@pytest.fixture
def scientist(cluster, science_venv):
    cluster.env["PYTHONPATH"] = probed.PATH
    return science_venv.activate(cluster)


def test_the_plugin_covers_present_future_and_restarted_workers(scientist):
    job = scientist.run_plain("python", WORKLOADS / "api/dask_workers.py")
    assert probed.names_compiled(scientist) == ["marked", "ufunc", "unmarked"]
    assert (job.stdout, job.warnings) == ("3 6\n", [])
    assert not scientist.store.exists()


@pytest.mark.parametrize("statistic", probed.SGKIT_STATISTICS)
def test_sgkit_on_a_local_cluster_compiles_each_kernel_once(scientist, statistic):
    probed.check_sgkit(scientist, statistic, "local")


def test_the_example_compiles_its_kernel_once(scientist):
    wheels.copy_example("dask", scientist)
    job = scientist.run_plain("python", "walks.py")
    assert (probed.names_compiled(scientist), job.warnings) == (["steps_to_escape"], [])
    assert job.stdout.startswith("mean steps: ")
