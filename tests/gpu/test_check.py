"""check.py is for a real GPU. These run as much of it as can run without one, so that it keeps working."""

import sys
from pathlib import Path

import environments
import pytest

CHECK = Path(__file__).with_name("check.py")

pytestmark = pytest.mark.long


@pytest.fixture
def check(cluster, driver, toolkit):
    def run(*arguments, status=0):
        pocl = environments.prefix("pocl-cuda")
        (cluster.root / "libOpenCL.so.1").symlink_to(pocl / "lib/libOpenCL.so.1")
        env = {"LD_LIBRARY_PATH": f"{driver()}:{cluster.root}", "CUDA_HOME": toolkit, "TMPDIR": cluster.root}
        env.update(OCL_ICD_VENDORS=pocl / "etc/OpenCL/vendors", POCL_DEVICES="cuda")
        command = [sys.executable, CHECK, cluster.binary, "--numba", environments.python("numba-cuda"), *arguments]
        done = cluster.start_plain(*command, env=env).wait(None, timeout=900)
        assert done.status == status, done.stdout + done.stderr
        return done.stdout

    return run


def test_a_rehearsal_passes_every_check_that_needs_no_gpu(check):
    table = check("--rehearse", "--python", environments.python("ml"), "--torch", environments.python("torch"))
    print(table)
    assert [row[26:34].strip() for row in table.splitlines()[1:]] == [*["ok"] * 4, "skipped", *["ok"] * 3]


def test_a_kernel_that_did_not_run_fails_the_check(check):
    assert "wrong result" in check("--only", "numba", status=1)
