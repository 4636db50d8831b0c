"""`jitonce warm` and `run --ahead` compile what a job needs, and can change nothing else."""

import contextlib
import json
import os
import shutil
import signal
from pathlib import Path

import environments
import probed
import pytest
from harness import WORKLOADS, wait_until

PROGRAMS = WORKLOADS / "numba"
STEPS = "import steps; print([kernel(1) for kernel in steps.kernels])"
# At the last kernel the worker says who it is, starts a child, and never finishes its compile.
STALL = """if number == 3:
    (probe.WORKDIR / "worker").write_text(str(os.getpid()))
    if os.fork():
        probe.post("stalled")
    time.sleep(600)
"""
# No worker finishes a compile until two have begun one.
MEET = """probe.post(f"began-{os.getpid()}")
while len(list(probe.WORKDIR.glob("flag-began-*"))) < 2:
    time.sleep(0.1)
"""


@pytest.fixture(autouse=True)
def _sources(cluster):
    shutil.copytree(PROGRAMS / "warmed", cluster.work, dirs_exist_ok=True)
    cluster.env["PYTHONPATH"] = PROGRAMS


def warm(cluster, *flags, **options):
    """From another directory, as the job's own is on record."""
    process = cluster.jitonce("warm", "--json", *flags, cwd=cluster.home, **options)
    assert [line for line in process.warnings if "compiling:" not in line] == []
    return json.loads(process.stdout)


def compiled(cluster):
    return [line.split()[0] for line in cluster.take_numba_compiles()]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize("environment", ["numba", pytest.param("numba-0.59", marks=pytest.mark.long)])
def test_a_warmed_job_compiles_only_what_its_main_script_holds(cluster, environment):
    job = [environments.python(environment), "job.py"]
    cluster.env["PYTHONPATH"] = probed.PATH  # a worker may compile a helper before it has imported the library
    expected = cluster.run(*job).stdout
    cluster.run(*job, node="b")  # the last job has only loaded, and so has left no recipe
    (cluster.work / "imports").unlink()
    cold = compiled(cluster)

    cluster.env["JITONCE_SALT"] = "new"
    result = warm(cluster, "--last", "-j2", env={"SLURM_PROCID": 0, "PMI_RANK": 0})
    warmed = compiled(cluster)
    assert (result["skipped"], result["workers"]) == ([], 2)
    assert set((cluster.work / "imports").read_text().splitlines()) == {"None None"}
    assert (cluster.work / "runs").read_text() == "run\n" * 2
    assert cluster.run(*job, node="c").stdout == expected
    assert compiled(cluster) == ["__main__.own"]
    kernels = [[name for name in names if name.startswith("library.")] for names in (warmed, cold)]
    assert kernels[0] == kernels[1]  # each once, although the strict ones depend on what came before them
    assert result["compiles"] + result["helpers"] == len(warmed) <= len(cold)


@pytest.mark.long
def test_warming_follows_edits(cluster, numba_python):
    job, library = [numba_python, "job.py"], cluster.work / "library.py"
    cluster.run(*job)
    edit(library, "STEP = 1.0", "STEP = 5.0")
    edit(library, '"low high"', '"high low"')
    edit(library, "def unbox(box)", "def opened(box)")
    edit(cluster.work / "job.py", "unbox", "opened")
    plain = cluster.start_plain(*job, env={"WORKDIR": cluster.home})

    result = warm(cluster, "--last")
    assert [(each["name"], each["outcome"]) for each in result["skipped"]] == [("library.unbox", "outdated")]
    compiled(cluster)
    assert cluster.run(*job, node="b").stdout == plain.wait().stdout
    assert compiled(cluster) == ["library.opened"]


def test_a_helper_that_was_warmed_with_a_later_value_reaches_no_kernel(cluster, numba_python):
    (cluster.work / "rebound.py").write_text(
        "import numba.extending\n"
        "VALUE = 1\n"
        "@numba.extending.register_jitable\n"
        "def named():\n"
        "    return VALUE\n"
        "kernel = numba.njit('i8()')(lambda: named() + 0 * VALUE)\n"
        "VALUE = 2\n"
    )
    job = [numba_python, "-c", "import rebound; print(rebound.kernel())"]
    assert cluster.run(*job).stdout == "1\n"
    cluster.env["JITONCE_SALT"] = "new"
    warm(cluster, "--last", "-j1")
    assert cluster.run(*job).stdout == "1\n"


def test_an_overload_that_no_longer_compiles_costs_only_its_own_recipe(cluster, numba_python):
    source = "import numba.extending\n@numba.extending.register_jitable\ndef helper(x):\n    return x.real\n"
    (cluster.work / "helpers.py").write_text(source)
    cluster.run(numba_python, "-c", f"import helpers, numba; numba.njit(lambda: helpers.helper(1.0))(); {STEPS}")
    edit(cluster.work / "helpers.py", "x.real", "x.missing")
    result = warm(cluster, "--last", "-j1", "--salt=new")
    assert ([each["name"] for each in result["skipped"]], result["compiles"]) == (["helpers.helper"], 4)


def test_declared_signatures_need_no_earlier_job(cluster, numba_python):
    path = {"PATH": f"{numba_python.parent}:{os.environ['PATH']}"}
    edit(cluster.work / "library.py", " + strict_inverse(1j).imag", "")  # without a job, it would be compiled twice
    result = json.loads(cluster.jitonce("warm", "--import", "library", "-j2", "--json", env=path).stdout)
    names = ["callback", "declared", "declared", "declared_caller", "factorial", "first", "loose_inverse", "negated"]
    assert [name for name in compiled(cluster) if name.startswith("library.")] == [f"library.{name}" for name in names]
    assert (result["compiles"], result["skipped"]) == (len(names), [])
    cluster.run(numba_python, "-c", "import library", node="b")
    assert compiled(cluster) == []

    missing = cluster.jitonce("warm", "--import", "libary", "-j1", env=path, status=1)
    assert "No module named 'libary'" in missing.stderr


@pytest.mark.parametrize("outcome", ["failed", pytest.param("hung", marks=pytest.mark.long)])
def test_a_recipe_that_ends_its_worker_is_skipped_and_counted(cluster, numba_python, outcome):
    cluster.run(numba_python, "-c", STEPS)
    cluster.env["JITONCE_SALT"] = "new"
    result = warm(
        cluster, "--last", "-j1", env={"IN_WORKER": STALL if outcome == "hung" else "number == 3 and os.abort()"}
    )
    assert [(each["name"], each["outcome"]) for each in result["skipped"]] == [("steps.kernel_3", outcome)]
    assert (result[outcome], result["compiles"], workers(cluster)) == (1, 3, [])


def test_a_module_that_fails_hangs_or_would_run_the_main_script_is_skipped(cluster, numba_python):
    (cluster.work / "main.py").write_text(f"import probe; probe.post(__name__); {STEPS}")
    cluster.run(numba_python, "main.py")
    for source in ("import sys; sys.exit(3)", "import main"):
        (cluster.work / "steps.py").write_text(source)
        assert warm(cluster, "--last", "-j1")["failed"] == 4
    (cluster.work / "steps.py").write_text("import time; time.sleep(600)")
    assert warm(cluster, "--last", "-j1", "--timeout=5s")["hung"] == 4
    assert ([path.name for path in cluster.work.glob("flag-*")], workers(cluster)) == (["flag-__main__"], [])


def test_recipes_outlive_their_entries_travel_and_are_shared_out_among_nodes(cluster, numba_python):
    cluster.run(numba_python, "-c", STEPS)
    assert json.loads(cluster.jitonce("stats", "--json").stdout)["entries"] == 4
    cluster.jitonce("rm", "--all")
    cluster.jitonce("export", "--last", "job.tar.zst")
    cluster.env["JITONCE_STORE"] = cluster.root / "other"
    imported = json.loads(cluster.jitonce("import", "--json", "job.tar.zst").stdout)
    assert (imported["entries"], imported["recipes"]) == (0, 4)
    moved = cluster.home / "moved"
    moved.mkdir()
    (cluster.work / "steps.py").rename(moved / "steps.py")
    compiled(cluster)

    command = [cluster.binary, "warm", "--last", "-j1", "--dir", moved]
    for process in [cluster.start_plain(*command, node=node, env={"IN_WORKER": MEET}) for node in "bc"]:
        assert "skipped" not in process.wait().stdout
    assert compiled(cluster) == [f"steps.kernel_{number}" for number in range(4)]
    assert json.loads(cluster.jitonce("export", "--json", "--last", "warmed.tar.zst").stdout)["recipes"] == 4


def test_a_job_of_two_scripts_that_sends_kernels_to_a_pool(cluster, numba_python):
    kernel = "import numba, numpy, probe\n@numba.njit\ndef {}(x):\n    return x\n"
    (cluster.work / "sent.py").write_text(kernel.format("in_pool"))
    (cluster.work / "first.py").write_text(f"{kernel.format('dated')}if __name__ == '__main__':\n    dated(1)")
    (cluster.work / "second.py").write_text(
        "import first, sent, multiprocessing, numpy\n"
        "first.dated(numpy.zeros(1, 'M8[s]'))\n"
        "multiprocessing.Pool(1).map(sent.in_pool, [1])"
    )
    cluster.run("sh", "-ec", f"{numba_python} first.py; {numba_python} second.py")
    compiled(cluster)
    assert warm(cluster, "--last", "--salt=new")["skipped"] == []
    assert compiled(cluster) == ["first.dated", "sent.in_pool"]


def test_a_node_that_only_waits_has_workers_too(cluster, numba_python):
    cluster.run(numba_python, "-c", STEPS)
    cluster.env.update(JITONCE_SALT="new", IN_WORKER="probe.post('go')")
    held = "import probe; probe.before_compile('kernel_0', lambda: (probe.post('held'), probe.wait('go', 200))); "
    leader = cluster.start(numba_python, "-c", held + STEPS)
    wait_until((cluster.work / "flag-held").exists, 300)
    follower = cluster.run("--ahead", 1, numba_python, "-c", STEPS, node="b")
    assert (follower.stdout, (cluster.work / "flag-go").exists()) == (leader.wait().stdout, True)


@pytest.mark.parametrize("fate", ["finishes", "is killed", pytest.param("stalls", marks=pytest.mark.long)])
def test_a_worker_runs_ahead_of_a_job_and_ends_with_it(cluster, numba_python, fate):
    paced = "import steps, probe; steps.kernels[0](1); probe.wait('go', 300); " + STEPS
    expected = cluster.run(numba_python, "-c", STEPS).stdout
    compiled(cluster)
    env = {"JITONCE_SALT": "new", "IN_WORKER": "" if fate == "finishes" else STALL, "PMI_RANK": 0}
    job = cluster.start("--ahead", 1, numba_python, "-c", paced, env=env)
    own_log = cluster.work / f"compiles.{job.pid}"
    if fate == "finishes":
        wait_until(lambda: sum(len(log.read_text().splitlines()) for log in cluster.work.glob("compiles.*")) == 4, 300)
    else:
        wait_until((cluster.work / "flag-stalled").exists, 300)
        worker = int((cluster.work / "worker").read_text())
        assert (len(workers(cluster)), os.getpriority(os.PRIO_PROCESS, worker)) == (2, 19)  # with its child
        if fate == "is killed":
            os.kill(worker, signal.SIGKILL)
    (cluster.work / "flag-go").touch()
    assert (job.wait().stdout, job.stderr) == (expected, "")
    assert ("kernel_3" in own_log.read_text()) == (fate != "finishes")
    wait_until(lambda: not cluster.processes())


@pytest.mark.parametrize(
    ("flags", "status", "advice"),
    [
        ([], 1, "run one with `jitonce run`"),
        (["--job", "7"], 1, 'job "7" is not on record'),
        (["-j0"], 125, "1 or more"),
        (["--import", "kernels.py"], 125, "a module's name"),
        (["--import", "tool.__main__"], 125, "never runs"),
        (["--import", "m", "--python", "/no/python"], 1, "--python"),
        (["--import", "m", "--python", "false"], 1, "--python"),
        (["--import", "m", "--dir", "/no/directory"], 1, "--dir"),
        (["--mode", "nocache"], 125, "stores nothing"),
        (["python", "job.py"], 125, "runs no command"),
    ],
)
def test_bad_usage_names_the_next_step(cluster, flags, status, advice):
    assert advice in cluster.jitonce("warm", *flags, status=status).stderr


def workers(cluster):
    found = []
    for pid in cluster.processes():
        with contextlib.suppress(OSError):
            if b'load("worker")' in Path(f"/proc/{pid}/cmdline").read_bytes():
                found.append(pid)
    return found
