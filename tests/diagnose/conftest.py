import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import WORKLOADS, Cluster

NOBODY = 65534


@pytest.fixture(scope="session")
def programs():
    """The workloads that hang or seem to, built, where any user can run them."""
    directory = Path(tempfile.mkdtemp(prefix="jitonce-hangs-"))
    shutil.copytree(WORKLOADS / "hangs", directory, dirs_exist_ok=True)
    directory.chmod(0o755)
    for name in ("atfork_join", "atfork_cases", "gomp_fork", "lookalikes"):
        subprocess.run(["gcc", "-fopenmp", "-pthread", f"{name}.c", "-o", name], cwd=directory, check=True)
    yield directory
    shutil.rmtree(directory)


@pytest.fixture
def ordinary(binary):
    """A cluster that belongs to a user other than root, and the options that start a process as that user."""
    root = Path(tempfile.mkdtemp(prefix="jitonce-user-"))
    cluster, options = Cluster(binary, root), {}
    if os.geteuid() == 0:
        options = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        for path in (root, cluster.home, cluster.work):
            os.chown(path, NOBODY, NOBODY)
    yield cluster, options
    cluster.close()
    shutil.rmtree(root, ignore_errors=True)
