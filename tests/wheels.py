"""Builds the wheel, and installs it in fresh virtual environments that borrow the runtimes of others."""

import shutil
import subprocess
import sys
import venv

import environments
from harness import REPOSITORY


def pip(*arguments, python=sys.executable, **options):
    command = [sys.executable, "-m", "pip", "--python", python, "--quiet", "--disable-pip-version-check", *arguments]
    subprocess.run(command, check=True, **options)


def build(directory):
    pip("wheel", "--no-deps", "--wheel-dir", directory, REPOSITORY)
    (wheel,) = directory.glob("*.whl")
    return wheel


class Venv:
    def __init__(self, root, *borrowed):
        self.root, self.python, self.jitonce = root, root / "bin/python", root / "bin/jitonce"
        prefixes = [environments.prefix(name) for name in borrowed]
        if prefixes:
            subprocess.run([prefixes[0] / "bin/python", "-m", "venv", "--without-pip", root], check=True)
        else:
            venv.create(root, symlinks=True)
        (_site_packages(root) / "borrowed.pth").write_text("".join(f"{_site_packages(p)}\n" for p in prefixes))

    def install(self, wheel):
        """With no Go or compiler to be found."""
        pip("install", "--no-index", wheel, python=self.python, env={"PATH": str(self.root / "bin")})
        return self

    def activate(self, cluster, *, alone=False):
        """Alone, it leaves nothing else on PATH."""
        cluster.env["PATH"] = str(self.root / "bin") + ("" if alone else f":{cluster.env['PATH']}")
        cluster.binary = self.jitonce
        return cluster


def copy_example(name, cluster):
    shutil.copytree(REPOSITORY / "examples" / name, cluster.work, dirs_exist_ok=True)


def _site_packages(prefix):
    return next(prefix.glob("lib/python3.*/site-packages"))
