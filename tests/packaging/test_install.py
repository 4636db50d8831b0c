"""Every way to install, outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile

import probed
import pytest
import wheels
from harness import REPOSITORY, WORKLOADS, wait_until

VERSION = (REPOSITORY / "internal/version/VERSION").read_text().strip()
KERNEL = """
import sys
sys.path.append(sys.argv[1])
import numba, probe
assert numba.njit(cache=True)(lambda x: x + 1)(1) == 2
"""


def assert_shares_a_kernel(cluster, python, *flags):
    (cluster.work / "job.py").write_text(KERNEL)
    jobs = cluster.together([[python, *flags, "job.py", WORKLOADS / "numba"]] * 2)
    assert (probed.names_compiled(cluster), [job.stderr for job in jobs]) == (["<lambda>"], ["", ""])


def preloaded_shim(cluster):
    report = "import os; assert 'libjitonce-shim' in open('/proc/self/maps').read(); print(os.environ['LD_PRELOAD'])"
    job = cluster.run("--runtimes=+pocl", sys.executable, "-c", report)
    assert job.stderr == ""
    return job.stdout.strip()


def test_the_main_job_runs_from_the_wheel_without_go_or_a_compiler(user):
    jobs = user.together([["python", WORKLOADS / "numba/storm.py", seed] for seed in "01"])
    assert (len(probed.compiles_of(user, "kernels")), [job.stderr for job in jobs]) == (14, ["", ""])
    assert preloaded_shim(user)


def test_the_command_is_the_binary_and_has_the_one_version(user, venv, wheel):
    assert venv.jitonce.read_bytes()[:4] == b"\x7fELF"
    assert user.run_plain("jitonce", "version").stdout == f"jitonce version {VERSION}\n"
    assert user.run_plain("python", "-c", "import jitonce; print(jitonce.__version__)").stdout == f"{VERSION}\n"
    assert wheel.name.startswith(f"jitonce-{VERSION}-py3-none-manylinux_2_17_")
    assert "jitonce/py.typed" in zipfile.ZipFile(wheel).namelist()


def test_installing_and_importing_change_nothing(user):
    program = """
import os, sys
assert not [name for name in sys.modules if "jitonce" in name or name == "sitecustomize"]
before = dict(os.environ), list(sys.meta_path)
import jitonce
assert before == (dict(os.environ), sys.meta_path)
assert not {"_jitonce", "numba", "dask", "distributed"} & set(sys.modules)
"""
    assert user.run_plain("python", "-c", program).stderr == ""
    assert not (user.store.exists() or user.local("a").exists() or list(user.home.iterdir()))


def test_an_installed_wheel_reaches_isolated_python(user):
    assert_shares_a_kernel(user, "python", "-I")


def test_hooks_that_have_gone_cost_isolated_python_one_warning(user):
    job = user.run_plain("python", "-I", "-c", "print('ran')", env={"JITONCE_INTERNAL_HOOKS": user.work / "gone"})
    assert (job.stdout, len(job.stderr.splitlines()), len(job.warnings)) == ("ran\n", 1, 1)


def test_without_a_home_the_installed_shim_is_used(user, venv, tmp_path):
    # The shared venv will not do: LD_PRELOAD cannot name a path with a space.
    prefix = tmp_path / "prefix"
    shutil.copytree(venv.root, prefix, symlinks=True)
    user.binary, user.env["HOME"] = prefix / "bin/jitonce", None
    assert preloaded_shim(user).startswith(f"{prefix}/lib/jitonce/")


def test_pip_installs_from_a_git_url(cluster, tmp_path):
    venv = wheels.Venv(tmp_path / "venv", "numba")
    wheels.pip("install", f"git+file://{REPOSITORY}", python=venv.python, cwd=tmp_path)
    assert_shares_a_kernel(venv.activate(cluster, alone=True), "python")


@pytest.mark.long
def test_go_install_gives_a_binary_that_needs_nothing_beside_it(cluster, numba_python, tmp_path):
    environment = {**os.environ, "GOBIN": str(tmp_path / "bin")}
    subprocess.run(["go", "install", "./cmd/jitonce"], cwd=REPOSITORY, env=environment, check=True)
    cluster.binary = tmp_path / "bin/jitonce"
    assert_shares_a_kernel(cluster, numba_python)


def test_the_release_archive_runs(cluster, wheel, numba_python, tmp_path):
    shutil.copy(wheel, tmp_path)
    subprocess.run([sys.executable, REPOSITORY / "mk/archives.py", tmp_path], check=True)
    subprocess.run("sha256sum --check --strict SHA256SUMS && tar -xf *.tar.gz", shell=True, cwd=tmp_path, check=True)
    (cluster.binary,) = tmp_path.glob(f"jitonce-{VERSION}-linux-*/bin/jitonce")
    prefix = cluster.binary.parent.parent
    assert f"jitonce {VERSION}" in (prefix / "share/man/man1/jitonce-run.1").read_text()
    assert "spf13/cobra" in (prefix / "share/doc/jitonce/THIRD_PARTY_LICENSES").read_text()
    completion = prefix / "share/bash-completion/completions/jitonce"
    cluster.run_plain("bash", "-c", '. "$0" && complete -p jitonce', completion)
    cluster.env["PATH"] = prefix / "bin"
    assert_shares_a_kernel(cluster, numba_python)
    assert preloaded_shim(cluster)


@pytest.mark.parametrize("protocol", ["same", "another"])
def test_an_upgrade_breaks_no_running_job(cluster, wheel, tmp_path, protocol):
    venv = wheels.Venv(tmp_path / "venv", "numba").install(wheel)
    venv.activate(cluster, alone=True)
    job = cluster.start("--runtimes=+pocl", "python", WORKLOADS / "api/upgraded.py", env={"PYTHONPATH": probed.PATH})
    wait_until(lambda: (cluster.work / "flag-started").exists() or job.popen.poll() is not None)

    successor = shutil.copy(venv.jitonce, tmp_path / "successor")
    wheels.pip("uninstall", "--yes", "jitonce", python=venv.python)
    if protocol == "same":
        shutil.copy(successor, venv.jitonce)
    else:  # to the binary, old hooks are those that name another number than its own
        venv.jitonce.write_text(f'#!/bin/sh\nexec {successor} "$1" 0\n')
        venv.jitonce.chmod(0o755)
    (cluster.work / "flag-upgraded").touch()

    job.wait()
    if protocol == "same":
        assert (probed.names_compiled(cluster), job.stderr) == (["after", "before"], "")
    else:
        assert probed.names_compiled(cluster) == ["after", "after", "before", "before"]
        assert job.stderr.splitlines() == job.warnings
        assert ["replaced by another version" in warning for warning in job.warnings] == [True]


@pytest.mark.long
def test_a_build_without_go_says_how_to_get_it(tmp_path, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        wheels.pip("wheel", "--wheel-dir", tmp_path, REPOSITORY, env={**os.environ, "PATH": str(tmp_path)})
    assert "conda install -c conda-forge go" in capfd.readouterr().err


@pytest.mark.long
def test_an_editable_install_works(cluster, tmp_path):
    venv = wheels.Venv(tmp_path / "venv", "numba")
    wheels.pip("install", "--editable", REPOSITORY, python=venv.python)
    assert cluster.run_plain(venv.python, "-c", "import jitonce; jitonce.enable()").stderr == ""
    assert_shares_a_kernel(venv.activate(cluster, alone=True), "python", "-I")
