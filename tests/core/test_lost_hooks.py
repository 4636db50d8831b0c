"""Ranks never go back in silence to sharing Numba's own cache, and the library that sees to it disturbs nothing."""

import platform
import shutil
import subprocess
import sys

import environments
import pytest
from harness import FETCH, WORKLOADS

RANKS = '"$@" int & "$@" float; wait; "$@" check'


def race(cluster, prelude, *python):
    return cluster.run("sh", "-c", f"{prelude}; {RANKS}", "-", *python, WORKLOADS / "numba/paced_race.py")


def test_a_job_script_that_replaces_pythonpath_keeps_the_hooks(cluster, numba_python):
    job = race(cluster, "export PYTHONPATH=$PWD", numba_python)
    assert (job.stdout, job.stderr, len(cluster.entry_files())) == ("7.5\n", "", 2)


def test_isolated_pythons_are_kept_apart_and_the_run_says_so(cluster, numba_python):
    job = race(cluster, ":", numba_python, "-X", "utf8", "-BI")
    [warning] = job.warnings
    assert (job.stdout, "Numba is using its own cache" in warning) == ("7.5\n", True)


def test_without_the_library_the_race_is_back_and_the_run_says_so(cluster, numba_python):
    job = race(cluster, "unset PYTHONPATH LD_PRELOAD", numba_python)
    [warning] = job.warnings
    assert (job.stdout != "7.5\n", "can damage it" in warning) == (True, True)


@pytest.mark.parametrize("change", ["unset PYTHONPATH", "PYTHONPATH=$PWD", "PYTHONPATH=$PWD:$PYTHONPATH"])
def test_the_jobs_own_path_and_sitecustomize_still_apply(cluster, change):
    (cluster.work / "sitecustomize.py").write_text("print('theirs')")
    job = cluster.run("sh", "-c", f'{change}; "$@"', "-", *FETCH, "k")
    assert (job.stdout, job.stderr) == ("" if "unset" in change else "theirs\n", "")


def is_guarded(cluster, *command, **options):
    job = cluster.run(*command, "-c", "import os; print(os.environ.get('LD_PRELOAD'))", **options)
    assert job.stderr == ""
    return "libjitonce-guard" in job.stdout


def test_the_library_is_preloaded_only_where_it_can_matter(cluster, numba_python):
    assert is_guarded(cluster, numba_python)
    assert is_guarded(cluster, "env", sys.executable)
    assert not is_guarded(cluster, sys.executable)  # which has no Numba
    assert not is_guarded(cluster, "--runtimes=-numba", numba_python)
    assert not is_guarded(cluster, numba_python, env={"HOME": None})  # scratch is the only place for it


@pytest.mark.parametrize("launcher", ["apptainer", "srun", "mpiexec"])
def test_the_library_does_not_go_where_its_file_may_be_missing(cluster, launcher):
    """The stand-in for the launcher prints the variable that it would pass on."""
    shutil.copy(shutil.which("printenv"), cluster.work / launcher)
    env = {"LD_PRELOAD": "libm.so.6", "PBS_JOBID": 7}
    job = cluster.run("--runtimes=-pocl", f"./{launcher}", "LD_PRELOAD", env=env)
    assert job.stdout == "libm.so.6\n"


def compile_child(cluster, *compiler, source="int main(void) { return 0; }"):
    (cluster.work / "child.c").write_text(source)
    subprocess.run([*compiler, "child.c", "-o", "child"], cwd=cluster.work, check=True)


def assert_undisturbed(cluster, line="./child"):
    job = cluster.run("--runtimes=+pocl", "sh", "-ec", f'echo "$LD_PRELOAD"; {line}')
    assert (job.stdout.count("libjitonce-"), job.stderr) == (2, "")


def test_a_musl_child_is_undisturbed(cluster):
    environments.debian("musl")
    compile_child(cluster, "musl-gcc")
    assert_undisturbed(cluster)
    # On x86-64 musl does not find the libraries, since it replaces no $PLATFORM. Elsewhere it loads them.
    assert_undisturbed(cluster, 'LD_PRELOAD=$(echo "$LD_PRELOAD" | sed "s/.PLATFORM//g") ./child')


@pytest.mark.skipif(platform.machine() != "x86_64", reason="32-bit programs are catered for on x86-64 only")
def test_a_32_bit_child_is_undisturbed(cluster):
    environments.debian("i386")
    exit_at_once = 'void _start(void) { __asm__("int $0x80" : : "a"(1), "b"(0)); }'  # needs no 32-bit headers
    compile_child(cluster, "gcc", "-m32", "-nostdlib", "-Wl,--no-as-needed,/lib32/libc.so.6", source=exit_at_once)
    assert_undisturbed(cluster)


def test_static_setuid_and_sanitized_children_are_undisturbed(cluster):
    compile_child(cluster, "gcc", "-static")
    assert_undisturbed(cluster)
    compile_child(cluster, "gcc")
    assert_undisturbed(cluster, "chown 1234 child 2>/dev/null || :; chmod u+s child; ./child")
    compile_child(cluster, "gcc", "-fsanitize=address")
    # Without address randomisation, since some kernels use more of it than ASan can bear.
    guard_alone = "LD_PRELOAD=${LD_PRELOAD%:*} ASAN_OPTIONS=detect_leaks=0"
    assert_undisturbed(cluster, f"{guard_alone} setarch -R ./child")
