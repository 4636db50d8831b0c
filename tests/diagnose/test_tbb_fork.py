"""Numba's TBB layer with MKL: fork must return."""

import json
import shutil
import time

import environments
import pytest
from harness import WORKLOADS

HANGS = WORKLOADS / "hangs"
ENVIRONMENTS = ["mkl-0.59", pytest.param("mkl", marks=pytest.mark.long)]
# The hang needs a TBB worker, whatever the size of this machine. The watcher turns a hang into a failure.
SETTINGS = {"NUMBA_NUM_THREADS": 2, "JITONCE_HANG_AFTER": "10s", "JITONCE_ON_HANG": "kill"}


def diagnose_plain(cluster, *command):
    """Run without jitonce until a run hangs, which takes a worker's winning a share of the loop."""
    for _ in range(5):
        process = cluster.start_plain(*command, env={**SETTINGS, "NUMBA_CACHE_DIR": cluster.work})
        while process.popen.poll() is None:
            doctor = cluster.jitonce(
                "doctor", "--json", "--pid", process.pid, status=None, env={"JITONCE_HANG_AFTER": "1s"}
            )
            if doctor.status == 1:
                process.kill()
                return json.loads(doctor.stdout)["hangs"][0]
            time.sleep(0.5)
    pytest.fail("it does not hang without jitonce")


@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_hangs_without_jitonce_only(cluster, name):
    python = environments.python(name)
    hang = diagnose_plain(cluster, python, HANGS / "tbb_fork.py")
    assert hang["kind"] == "fork"
    assert hang["libraries"][0].startswith("tbbpool")
    assert any(library.startswith("libmkl_rt") for library in hang["libraries"])
    assert hang["python_stack"] == [{"file": str(HANGS / "tbb_fork.py"), "line": 22, "function": "<module>"}]
    assert cluster.run(python, HANGS / "tbb_fork.py", env=SETTINGS).warnings == []


@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_cached_kernels_and_settings(cluster, name):
    program = [environments.python(name), HANGS / "tbb_variants.py"]
    plain_cache = {"NUMBA_CACHE_DIR": cluster.work}
    settings = cluster.run_plain(*program, "nothing", env={**SETTINGS, **plain_cache}).stdout.splitlines()[0]
    assert cluster.run(*program, "testing", env=SETTINGS).stdout.splitlines() == [settings, "compiled"]
    for case in ("fork", "command", "testing"):
        assert cluster.run(*program, case, env=SETTINGS).stdout.splitlines() == [settings, "loaded"]
    assert cluster.run(*program, "fork", env={**SETTINGS, "OMP_PROC_BIND": "true"}).warnings == []
    assert cluster.run("--mode=nocache", *program, "fork", env=SETTINGS).warnings == []


@pytest.mark.parametrize(
    ("numba", "mkl"), [("numba-0.59", "mkl-0.59"), pytest.param("numba", "mkl", marks=pytest.mark.long)]
)
def test_mkl_loaded_after_the_pool(cluster, numba, mkl):
    program = [environments.python(numba), HANGS / "tbb_late_mkl.py", environments.prefix(mkl)]
    assert diagnose_plain(cluster, *program, "fork")["kind"] == "fork"
    for case in ("fork", "command"):
        assert cluster.run(*program, case, env=SETTINGS).warnings == []


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "program"),
    [("mkl-0.59", "tbb_fork.py"), ("mkl", "tbb_fork.py"), ("mkl-0.59", "tbb_variants.py testing")],
)
def test_twenty_times_cold_and_warm(cluster, name, program):
    script, *arguments = program.split()
    command = [environments.python(name), HANGS / script, *arguments]
    assert diagnose_plain(cluster, *command)["kind"] == "fork"
    for trial in range(20):
        shutil.rmtree(cluster.store, ignore_errors=True)
        for _ in ("cold", "warm"):
            assert cluster.run("--numba=all", *command, node=str(trial), env=SETTINGS).warnings == []
        assert cluster.entry_files()
