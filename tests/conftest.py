import fcntl
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import environments
import pytest
import wheels
from harness import REPOSITORY, Cluster


@pytest.fixture(scope="session")
def binary():
    """A fresh build, where other users can run it too."""
    directory = Path(tempfile.mkdtemp(prefix="jitonce-test-"))
    directory.chmod(0o755)
    subprocess.run(["make", "--silent", "jitonce"], cwd=REPOSITORY, check=True)
    yield Path(shutil.copy(REPOSITORY / "jitonce", directory))
    shutil.rmtree(directory)


@pytest.fixture
def cluster(binary, tmp_path):
    cluster = Cluster(binary, tmp_path)
    yield cluster
    cluster.close()


@pytest.fixture(scope="session")
def numba_python():
    return environments.python("numba")


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """Built once for all of pytest's workers, whose temporary directories have one parent."""
    base = tmp_path_factory.getbasetemp()
    directory = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "wheel"
    with open(directory.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return next(directory.glob("*.whl"), None) or wheels.build(directory)


@pytest.fixture(scope="session")
def science_venv(wheel, tmp_path_factory):
    """Has the wheel, sgkit, Dask and dask-jobqueue."""
    return wheels.Venv(tmp_path_factory.mktemp("venv"), "numba-science", "packaging").install(wheel)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A test is skipped if the machine lacks what it needs, such as root. In CI it fails instead."""
    report = yield
    if call.excinfo and call.excinfo.errisinstance(environments.Unavailable) and not os.environ.get("CI"):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), 0, str(call.excinfo.value))
    return report
