"""Installs the real runtimes that tests need, on first use, under build/envs or $TEST_ENVS.

envs/NAME.txt lists pip requirements; a line "# python: 3.9" picks the interpreter.
envs/NAME.conda lists conda-forge packages, and envs/NAME.apt Debian's.
Run this file with names to install them ahead of time.
"""

import contextlib
import fcntl
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

SPECS = Path(__file__).parent / "envs"
ROOT = Path(os.environ.get("TEST_ENVS") or SPECS.parent.parent / "build" / "envs")


class Unavailable(Exception):
    """This machine cannot install the runtime."""


def prefix(name):
    """The directory of a pip or conda environment. With both files, pip installs on top of conda."""
    conda, pip = SPECS / f"{name}.conda", SPECS / f"{name}.txt"
    wanted = "".join(spec.read_text() for spec in (conda, pip) if spec.exists())
    assert wanted, f"no environment is called {name}"
    target = ROOT / name
    stamp = target / ".installed"
    with _locked(name):
        if not stamp.exists() or stamp.read_text() != wanted:
            shutil.rmtree(target, ignore_errors=True)
            if conda.exists():
                _conda_create(target, _packages(conda))
            else:
                _create_venv(target, wanted)
            if pip.exists():
                _run(target / "bin/python", "-m", "pip", "install", "--quiet", "-r", pip)
            stamp.write_text(wanted)
    return target


def python(name):
    return prefix(name) / "bin/python"


def debian(name):
    """Install the Debian packages that are missing, which takes root."""
    packages = _packages(SPECS / f"{name}.apt")
    if not shutil.which("dpkg-query"):
        raise Unavailable(f"this is not Debian; it needs {' '.join(packages)}")
    with _locked("apt"):
        query = ["dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n", *packages]
        states = subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
        missing = [package for package in packages if f"{package} installed" not in states]
        if missing and os.geteuid() != 0:
            raise Unavailable(f"run: sudo apt-get install {' '.join(missing)}")
        if missing:
            apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300"]
            _run(*apt, "update")
            _run(*apt, "install", "--no-install-recommends", *missing)


def _create_venv(target, requirements):
    version = re.search(r"^# python: (\S+)", requirements, re.MULTILINE)
    interpreter = _find_python(version[1]) if version else sys.executable
    if interpreter:
        _run(interpreter, "-m", "venv", target)
    else:
        _conda_create(target, [f"python={version[1]}", "pip"])


def _find_python(version):
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for candidate in [*pyenv.glob(f"versions/{version}.*/bin/python"), shutil.which(f"python{version}")]:
        if candidate and subprocess.run([candidate, "-c", "import ensurepip"], capture_output=True).returncode == 0:
            return candidate
    return None


def _conda_create(target, packages):
    tool = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
    if tool is None:
        raise Unavailable(f"install micromamba, to get {' '.join(packages)}")
    _run(tool, "create", "--yes", "--quiet", "--prefix", target, "--override-channels", "-c", "conda-forge", *packages)


def _packages(spec):
    return [line.strip() for line in spec.read_text().splitlines() if line.strip() and not line.startswith("#")]


def _run(*command):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode != 0:
        raise Unavailable(f"{' '.join(map(str, command))} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")


@contextlib.contextmanager
def _locked(name):
    ROOT.mkdir(parents=True, exist_ok=True)
    with open(ROOT / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        if argument.endswith(".apt"):
            debian(argument.removesuffix(".apt"))
        else:
            prefix(argument)
