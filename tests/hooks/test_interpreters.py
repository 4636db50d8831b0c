"""Every Python that a job starts finds the hooks on its path, whether or not they can run there."""

import sys

import environments
import pytest
from harness import FETCH


@pytest.mark.parametrize("name", ["python-2.7", "python-3.6"])
def test_an_old_python_runs_silently_with_its_own_sitecustomize(cluster, name):
    program = [environments.python(name), "-c", "import sitecustomize; print(getattr(sitecustomize, 'OWNER', 'none'))"]
    assert cluster.run(*program).stderr == ""

    (cluster.work / "sitecustomize.py").write_text("OWNER = 'site'\nprint('site ran')\n")
    process = cluster.run(*program, env={"PYTHONPATH": cluster.work})
    assert (process.stdout, process.stderr) == ("site ran\nsite\n", "")


def test_old_pythons_of_one_run_do_not_share_numbas_own_cache(cluster):
    show = f"{environments.python('python-3.6')} -c 'import os; print(os.environ[\"NUMBA_CACHE_DIR\"])'"
    assert len(set(cluster.run("sh", "-c", f"{show}; {show}").stdout.split())) == 2


def test_the_hooks_leave_closed_standard_descriptors_closed(cluster):
    """Otherwise what the program prints would go to the agent, and a warning into the next file that it opens."""
    program = f"""if True:
        import os, runpy, sys, _jitonce
        sys.argv[1:] = ["k"]
        runpy.run_path({str(FETCH[1])!r})
        files = [open(name, "w") for name in ("zero", "one", "two")]
        _jitonce.say("a warning")
        sys.exit([file.fileno() for file in files] != [0, 1, 2])
    """
    cluster.run("sh", "-c", 'exec "$@" <&- >&- 2>&-', "-", sys.executable, "-c", program)
    assert (len(cluster.entry_files()), (cluster.work / "two").read_text()) == (1, "")


def test_damaged_bytecode_of_the_hooks_costs_one_warning_and_keeps_numba_apart(cluster):
    program = "import multiprocessing.pool, os; print(os.environ['NUMBA_CACHE_DIR'].endswith(str(os.getpid())))"
    cluster.run(sys.executable, "-c", program)
    [bytecode] = cluster.home.rglob("barrier.*.pyc")
    bytecode.write_bytes(bytecode.read_bytes()[:100])
    process = cluster.run(sys.executable, "-c", program)
    assert (process.stdout, len(process.stderr.splitlines()), len(process.warnings)) == ("True\n", 1, 1)
