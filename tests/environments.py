"""Installs the real runtimes that tests need, on first use, under build/envs or $TEST_ENVS.

envs/NAME.txt lists PyPI packages; a line "# python: 3.9" picks the interpreter.
envs/NAME.conda lists conda-forge packages, and envs/NAME.apt Debian's.
Run this file with names, such as `numba opencl.apt`, to install them ahead of time.

Debian's packages change the machine, so they are installed only if they are named here or TEST_APT is set.
With TEST_NEWEST set, the lists' versions are ignored, and each package comes in its newest release.
envs/NAME-newest.txt, if there is one, then replaces the lists.
"""

import contextlib
import fcntl
import fnmatch
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

SPECS = Path(__file__).parent / "envs"
ROOT = Path(os.environ.get("TEST_ENVS") or SPECS.parent.parent / "build" / "envs").absolute()
NEWEST = bool(os.environ.get("TEST_NEWEST"))
# A package's newest release may not support an old Python, and an installer would then pick an older one in silence.
NEWEST_PYTHON = "3.13"
UV = "uv==0.13.15"


class Unavailable(Exception):
    """This machine lacks something that a test needs and cannot install, such as root. The test is skipped."""


class InstallFailed(Exception):
    """An installer failed. So does the test."""


def prefix(name):
    """The directory of an environment. With both lists, PyPI's packages are installed on top of conda-forge's."""
    conda, pypi = _specs(name)
    lists = "".join(spec.read_text() for spec in (conda, pypi) if spec.exists())
    assert lists, f"no environment is called {name}"
    version = _python_version(lists)
    target = ROOT / name
    stamp = target / ".installed"
    with _locked(name):
        if stamp.exists() and (stamp.read_text() == lists or _satisfies(target, version, conda, pypi)):
            return target
        shutil.rmtree(target, ignore_errors=True)
        if conda.exists():
            _conda_create(target, _packages(conda))
        else:
            _create_venv(target, version)
        if _packages(pypi):
            _install_from_pypi(target, _packages(pypi))
        stamp.write_text(lists)
    return target


def python(name):
    return prefix(name) / "bin/python"


def versions(name):
    """The packages that an environment's lists name, each as "name version"."""
    names = {_normalise(re.split("[=<>]", line)[0]) for spec in _specs(name) for line in _packages(spec)}
    return sorted({" ".join(item.split("=")[:2]) for item in _installed(ROOT / name) if item.split("=")[0] in names})


def debian(name, *, may_install=False):
    """Make sure that the Debian packages in a list are there. Installing them takes root."""
    packages = _packages(SPECS / f"{name}.apt")
    if not shutil.which("dpkg-query"):
        raise Unavailable(f"this is not Debian; it needs {' '.join(packages)}")
    with _locked("apt"):
        query = ["dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n", *packages]
        states = subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
        missing = [package for package in packages if f"{package} installed" not in states]
        if not missing:
            return
        if os.geteuid() != 0 or not (may_install or os.environ.get("TEST_APT")):
            raise Unavailable(f"run `sudo apt-get install {' '.join(missing)}`, or test as root with TEST_APT=1")
        apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300"]
        _run(*apt, "update")
        _run(*apt, "install", "--no-install-recommends", *missing)


def _specs(name):
    if NEWEST and (SPECS / f"{name}-newest.txt").exists():
        name += "-newest"
    return SPECS / f"{name}.conda", SPECS / f"{name}.txt"


def _satisfies(target, python_version, *specs):
    """Whether an environment already holds what its edited lists ask for. A range such as `<2` never counts."""
    present = _installed(target)

    def is_present(requirement):
        name, version, build, *_ = [*re.split("==?", requirement), "*", "*"]
        return fnmatch.filter(present, f"{_normalise(name)}={version}={build}") or (
            "==" not in requirement and fnmatch.filter(present, f"{_normalise(name)}={version}.*={build}")
        )

    has_python = not python_version or (target / f"lib/python{python_version}").exists()
    return has_python and all(is_present(requirement) for spec in specs for requirement in _packages(spec))


def _installed(target):
    """The packages in an environment, each as name=version=build. Those from PyPI have no build."""
    from_conda = [path.stem.rsplit("-", 2) for path in target.glob("conda-meta/*.json")]
    from_pypi = [[*path.stem.rsplit("-", 1), ""] for path in target.glob("lib/python3.*/site-packages/*.dist-info")]
    return {"=".join([_normalise(name), *rest]) for name, *rest in from_conda + from_pypi}


def _normalise(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def _python_version(lists):
    named = re.search(r"^# python: (\S+)", lists, re.MULTILINE)
    return NEWEST_PYTHON if NEWEST else named and named[1]


def _create_venv(target, version):
    interpreter = _find_python(version) if version else sys.executable
    if interpreter:
        _run(interpreter, "-m", "venv", "--without-pip", target)
    else:
        _conda_create(target, [f"python={version}"])


def _find_python(version):
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for candidate in [*pyenv.glob(f"versions/{version}.*/bin/python"), shutil.which(f"python{version}")]:
        if candidate and subprocess.run([candidate, "-c", "import venv"], capture_output=True).returncode == 0:
            return candidate
    return None


def _install_from_pypi(target, packages):
    """uv takes a fifth of pip's time, and links the files that several environments share."""
    uv = ROOT / "uv/bin/uv"
    with _locked("uv"):
        if not uv.exists():
            _run(sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--target", ROOT / "uv", UV)
    interpreter = target / "bin/python"
    _run(uv, "pip", "install", "--quiet", "--cache-dir", ROOT / "uv-cache", "--python", interpreter, *packages)
    # Programs under test write no bytecode, so without this they would compile each import in every run. The packages'
    # own tests are half of their source, and are left out. Some packages hold files that do not compile.
    (site_packages,) = {path.resolve() for path in target.glob("lib/python3.*/site-packages")}
    compileall = [interpreter, "-m", "compileall", "-qq", "-x", "site-packages/.*/tests?/", site_packages]
    subprocess.run(compileall, capture_output=True)


def _conda_create(target, packages):
    tool = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
    if tool is None:
        raise Unavailable(f"install micromamba, to get {' '.join(packages)}")
    _run(tool, "create", "--yes", "--quiet", "--prefix", target, "--override-channels", "-c", "conda-forge", *packages)


def _packages(spec):
    lines = [line.partition("#")[0].strip() for line in spec.read_text().splitlines()] if spec.exists() else []
    return [re.sub(r"==?\d.*", "", line) if NEWEST else line for line in lines if line]


def _run(*command):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode != 0:
        raise InstallFailed(f"{' '.join(map(str, command))} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")


@contextlib.contextmanager
def _locked(name):
    ROOT.mkdir(parents=True, exist_ok=True)
    with open(ROOT / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


if __name__ == "__main__":
    try:
        for argument in sys.argv[1:]:
            if argument.endswith(".apt"):
                debian(argument.removesuffix(".apt"), may_install=True)
            else:
                prefix(argument)
    except (Unavailable, InstallFailed) as error:
        sys.exit(f"cannot install {argument}: {error}")
