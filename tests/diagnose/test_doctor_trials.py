"""The compiles that `jitonce doctor` tries: they find what would break a job, and leave no trace."""

import json
import os
import signal
import sys

import environments
import pytest
from harness import FETCH, files_under, wait_until

# Stands in for a Numba from before 0.59, which runs the function as it is.
OLD_NUMBA = """
import os, subprocess, sys, types
__version__, version_info = "0.58.1", types.SimpleNamespace(short=(0, 58))
def njit(cache):
    {fault}
    return lambda function: function
"""
HANG = "open(os.environ['WORKDIR'] + '/hung', 'w').close(); subprocess.run(['/bin/sleep', '600'])"


@pytest.fixture(autouse=True)
def python_without_runtimes(cluster):
    """The machine's own Python may have any."""
    cluster.env["PATH"] = os.path.dirname(sys.executable) + os.pathsep + cluster.env["PATH"]


def doctor(cluster, *arguments, **options):
    return json.loads(cluster.jitonce("doctor", "--json", *arguments, **options).stdout)


def trials(report):
    tried = {row["name"]: row["trial"] for row in report["runtimes"] if row["trial"]}
    return {"hooks": report["python"]["trial"], **tried}


def the_problem(cluster, **env):
    [problem] = [f for f in doctor(cluster, env=env, status=1)["findings"] if f["level"] == "problem"]
    assert problem["fix"]
    return problem["text"]


def wrapper(cluster, script, name="python3"):
    """Write a script that stands before a program, and return a PATH that has only such scripts."""
    path = cluster.root / "bin" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path.parent


def with_old_numba(cluster, fault="pass"):
    site = cluster.root / "site"
    (site / "numba-0.58.1.dist-info").mkdir(parents=True)
    (site / "numba-0.58.1.dist-info/METADATA").write_text("Name: numba\nVersion: 0.58.1\n")
    (site / "numba").mkdir()
    (site / "numba/__init__.py").write_text(OLD_NUMBA.format(fault=fault))
    return {"PATH": wrapper(cluster, f'exec {sys.executable} "$@"'), "PYTHONPATH": site}


def leftovers(cluster):
    """The files of trials, and the processes other than the node's own agent."""
    agents = [pid for pid in cluster.agents() if b"/private/" in _command_line(pid)]
    programs = set(cluster.processes()) - set(cluster.agents())
    return [*files_under(cluster.root, "kernel*.c"), *cluster.root.glob("node-a/*/private/*/store"), *agents, *programs]


def _command_line(pid):
    try:
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            return file.read()
    except OSError:
        return b""


@pytest.mark.parametrize(
    ("mode", "outcome"), [("readonly", "shared"), ("recache", "compiled"), ("nocache", "compiled"), ("bypass", "")]
)
def test_a_mode_is_no_problem_and_nothing_more_is_claimed(cluster, mode, outcome):
    found = trials(doctor(cluster, "--mode", mode))
    assert (found["hooks"], found.get("cc", "")) == (outcome, outcome)


def test_what_every_run_says_is_no_problem_inside_a_job(cluster):
    (cluster.work / "jitonce.toml").write_text("stoer = 'x'\nread_stores = ['missing']\nmax_size = '0'\nahead = 2\n")
    env = {"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0, "SLURM_PROCID": 3, "CUDA_CACHE_DIR": "/x", "JITONCE_LGO": 1}
    report = json.loads(cluster.run("-v", cluster.binary, "doctor", "--json", env=env).stdout)
    assert trials(report) == {"hooks": "shared", "cc": "shared"}


def test_the_trials_leave_no_trace(cluster):
    def state():
        wait_until(lambda: not cluster.agents())
        # The node notes when it last swept, and last checked the hooks.
        kept = [cluster.store, cluster.work, *cluster.local("a").glob("*/tier"), *cluster.local("a").glob("*/journals")]
        return [files_under(top, "*") for top in kept], cluster.jitonce("stats", "--last", "--json").stdout

    cluster.run(*FETCH, "k")
    before = state()
    assert trials(doctor(cluster)) == {"hooks": "shared", "cc": "shared"}
    assert leftovers(cluster) == []
    assert state() == before
    assert list(cluster.local("a").glob("*/private/*")) == []


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ('exec {python} -I "$@"', "-I or -E"),
        ('PYTHONPATH=/opt/site exec {python} "$@"', "replaces PYTHONPATH"),
        ('exec /usr/bin/env -i {python} "$@"', "variables do not reach it"),
        ('PYTHONHOME=/moved exec {python} "$@"', "fails, without jitonce too"),
        ('JITONCE_SALT=$$ exec {python} "$@"', "a second process did not load"),
    ],
)
def test_a_python_that_shares_nothing(cluster, script, cause):
    assert cause in the_problem(cluster, PATH=wrapper(cluster, script.format(python=sys.executable)))


def test_a_wrapper_is_no_problem_where_jitonce_puts_the_hooks_back(cluster):
    path = wrapper(cluster, f'echo welcome; PYTHONPATH=/opt/site {sys.executable} "$@"; echo bye')
    assert doctor(cluster, env={"PATH": f"{path}:{cluster.env['PATH']}"})["python"]["trial"] == "shared"


def test_a_python_that_is_too_old_for_the_runtime_that_it_has(cluster):
    env = with_old_numba(cluster)
    wrapper(cluster, f'exec {environments.python("python-3.6")} "$@"')
    assert "nothing of numba is shared" in the_problem(cluster, **env)
    assert trials(doctor(cluster, env={"PATH": env["PATH"]})) == {"hooks": ""}


@pytest.mark.parametrize(("name", "cause"), [("agents", "agent cannot be reached"), ("private", "private directory")])
def test_a_damaged_scratch_directory(cluster, name, cause):
    scratch = cluster.local("a") / doctor(cluster, "--mode=bypass", env={"PATH": ""})["scratch"]["path"]
    (scratch / name).touch()
    assert cause in the_problem(cluster, PATH="")


def test_a_numba_whose_llvmlite_is_broken(cluster, numba_python):
    (cluster.root / "llvmlite.py").write_text("raise OSError('libllvmlite.so: invalid ELF header')")
    text = the_problem(cluster, PATH=numba_python.parent, PYTHONPATH=cluster.root)
    assert "numba fails, without jitonce too: OSError: libllvmlite.so" in text


def test_a_numba_that_compiles_in_every_process(cluster, numba_python):
    text = the_problem(cluster, PATH=numba_python.parent, NUMBA_DUMP_BYTECODE=1)
    assert "compiled the same kernel again" in text and "NUMBA_DUMP_BYTECODE" in text


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("pass", "cannot hook Numba (RuntimeError('Numba 0.58.1 is older than 0.59')"),
        ("'_jitonce' in sys.modules and os.abort()", "works without jitonce, but fails under it"),
        ("return lambda function: lambda count: 7", "without jitonce too: its result was 7 instead of 285"),
        ("os._exit(0)", "ended without a result"),
    ],
)
def test_a_runtime_that_goes_wrong(cluster, fault, cause):
    assert cause in the_problem(cluster, **with_old_numba(cluster, fault))


@pytest.mark.parametrize("env", [{"JITONCE_RUNTIMES": "-numba"}, {"NUMBA_DISABLE_JIT": 1}])
def test_a_runtime_that_the_user_turned_off_is_not_tried(cluster, env):
    assert trials(doctor(cluster, env={**with_old_numba(cluster, "os.abort()"), **env})) == {"hooks": "shared"}


def test_a_hang_is_ended_with_its_children(cluster):
    env = with_old_numba(cluster, f"if '_jitonce' in sys.modules: {HANG}")
    text = the_problem(cluster, **env, JITONCE_INTERNAL_TRIAL_LIMIT="8s")
    assert "fails under it" in text and "did not end within 8s" in text
    wait_until(lambda: not leftovers(cluster))


def test_an_interrupted_trial_is_cleared_away(cluster):
    process = cluster.start_plain(cluster.binary, "doctor", env=with_old_numba(cluster, HANG))
    wait_until((cluster.work / "hung").exists)
    assert leftovers(cluster)
    process.popen.send_signal(signal.SIGINT)
    assert (process.wait(1).stdout, process.warnings) == ("", ["jitonce: interrupted"])
    wait_until(lambda: not leftovers(cluster))


def test_a_compiler_that_cannot_link_is_only_a_note(cluster):
    path = wrapper(cluster, "echo 'ld: cannot find crt1.o' >&2; exit 1", "gcc")
    [finding] = [f for f in doctor(cluster, env={"PATH": path})["findings"] if f["text"].startswith("cc ")]
    assert "without jitonce too: ld: cannot find crt1.o" in finding["text"]


def test_a_link_to_jitonce_as_the_compiler_stays_off_the_store(cluster):
    (cluster.root / "gcc").symlink_to(cluster.binary)
    env = {"PATH": f"{cluster.root}:{cluster.env['PATH']}", "JITONCE_SUMMARY": "yes"}
    assert trials(doctor(cluster, env=env))["cc"] == "shared"
    assert not cluster.store.exists()


@pytest.mark.parametrize("has_device", [False, pytest.param(True, marks=pytest.mark.long)])
def test_pyopencl(cluster, has_device):
    environments.debian("opencl")
    env = {"PATH": f"{environments.python('loopy').parent}:{cluster.env['PATH']}", "JITONCE_RUNTIMES": "-loopy,-cc"}
    found = trials(doctor(cluster, env=env if has_device else {**env, "POCL_DEVICES": "none"}))
    assert (found["pyopencl"], found.get("pocl")) == (("shared", "shared") if has_device else ("hooked", None))
