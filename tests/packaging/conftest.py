import pytest
import wheels
from harness import WORKLOADS


@pytest.fixture(scope="session")
def venv(wheel, tmp_path_factory):
    return wheels.Venv(tmp_path_factory.mktemp("a venv"), "numba", "packaging").install(wheel)


@pytest.fixture
def user(cluster, venv):
    """Has the wheel's command and Python on PATH, and nothing else."""
    cluster.env["PYTHONPATH"] = WORKLOADS / "numba"
    return venv.activate(cluster, alone=True)
