"""Builds what a wheel holds beside the Python package: an installation prefix with bin, lib and share.

GOARCH picks the architecture. With it, or where there is no C compiler, Zig compiles the shim for glibc 2.17.
"""

from __future__ import annotations

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
OLDEST_GLIBC = "2.17"
ZIG = "ziglang==0.14.1"


class PrefixHook(BuildHookInterface):
    def dependencies(self) -> list[str]:
        check_tools()
        return [] if local_compiler() else [ZIG]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        check_tools()
        self._staging = tempfile.TemporaryDirectory(prefix="jitonce-wheel-")
        prefix, architecture = Path(self._staging.name), target_architecture()
        shim_compiler = local_compiler() or zig(architecture)
        entry_point = "-ldflags=-E=jitonce_start"  # cmd/jitonce/main.go says why
        self._go("build", entry_point, "-o", prefix / "bin/jitonce", "./cmd/jitonce", GOARCH=architecture)
        self._go("run", "./mk/dist", prefix, architecture, *shim_compiler)

        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform_tag(prefix, MACHINES[architecture])}"
        build_data["shared_scripts"] = {str(prefix / "bin/jitonce"): "jitonce"}
        build_data["shared_data"] = {str(prefix / name): name for name in ("lib", "share")}
        build_data["force_include"]["python/jitonce.pth"] = "jitonce-hooks.pth"
        # From Python 3.15, a .start file takes the place of the import line in the .pth file of the same name.
        build_data["force_include"]["python/jitonce.start"] = "jitonce-hooks.start"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._staging.cleanup()

    def _go(self, verb: str, *arguments: str | Path, **variables: str) -> None:
        # No -ldflags=-s: `jitonce run` reads its own symbol table.
        command = ["go", verb, "-trimpath", "-buildvcs=false", *arguments]
        environment = {**os.environ, "CGO_ENABLED": "0", "GOOS": "linux", "GOARCH": "", **variables}
        subprocess.run(command, cwd=self.root, env=environment, check=True)


def check_tools() -> None:
    if sys.platform != "linux":
        raise SystemExit("jitonce runs only on Linux; install it on the cluster")
    if not shutil.which("go"):
        raise SystemExit(
            "building jitonce needs Go on PATH; try `module load go` or `conda install -c conda-forge go`, "
            "or install a wheel that `make dist` built on another machine"
        )


def target_architecture() -> str:
    wanted = os.environ.get("GOARCH") or platform.machine()
    for architecture, machine in MACHINES.items():
        if wanted in (architecture, machine):
            return architecture
    raise SystemExit(f"jitonce does not build for {wanted}, only for {' and '.join(MACHINES)}")


def local_compiler() -> list[str]:
    # Not cc, which on a Cray would link MPI into the shim.
    found = None if os.environ.get("GOARCH") else shutil.which("gcc") or shutil.which("clang")
    return [found] if found else []


def zig(architecture: str) -> list[str]:
    return [sys.executable, "-m", "ziglang", "cc", "-target", f"{MACHINES[architecture]}-linux-gnu.{OLDEST_GLIBC}"]


def platform_tag(prefix: Path, machine: str) -> str:
    """The binary is static, so the symbol versions that the libraries ask for decide where the wheel runs."""
    libraries = b"".join(library.read_bytes() for library in prefix.glob("lib/jitonce/*/*.so"))
    needed = set(re.findall(rb"GLIBC_([\w.]+)", libraries))
    if needed and all(re.fullmatch(rb"2\.(\d|1[0-7])(\.\d+)?", version) for version in needed):
        return f"manylinux_2_17_{machine}.manylinux2014_{machine}"
    return f"linux_{machine}"
