"""What the hooks that run a C or C++ compiler have in common."""

from __future__ import annotations

import functools
import hashlib
import os
import platform
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from .barrier import catching

# Compilers read these, so they are inputs that no command line shows.
_VARIABLES = (
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "LD_RUN_PATH",
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "NVCC_CCBIN",
)


def key_parts(*compiler: str) -> dict[str, str]:
    """The parts of a key that say what builds the code, and what will load it."""
    return {
        "compiler": _version(compiler, os.environ.get("PATH", "")),
        "libc": " ".join(platform.libc_ver()),
        "python": str(sysconfig.get_config_var("SOABI")),
        **{name: os.environ[name] for name in _VARIABLES if name in os.environ},
    }


@functools.cache
def _version(compiler: tuple[str, ...], path: str) -> str:
    variables = {**os.environ, "PATH": path, "LC_ALL": "C"}
    with catching(OSError) as caught:
        done = subprocess.run([*compiler, "--version"], env=variables, stdin=subprocess.DEVNULL, capture_output=True)
    if caught.error is not None:
        return "none"  # a graph for a GPU needs no C++ compiler
    first_line = done.stdout.decode(errors="replace").partition("\n")[0]
    return f"{first_line} {digest(done.stdout)[:12]}"


def torch_build() -> str:
    """Builds of one version of torch differ in their headers and symbols, and so in size."""
    torch = sys.modules["torch"]
    library = Path(torch.__path__[0], "lib", "libtorch_cpu.so")
    return f"{torch.__version__} {torch.version.git_version} {library.stat().st_size if library.exists() else ''}"


def digest(content: bytes | str) -> str:
    return hashlib.sha256(content if isinstance(content, bytes) else os.fsencode(content)).hexdigest()


def write_program(path: str, content: bytes) -> str:
    """Put a library or an executable in place whole, so that nobody loads half of it."""
    with tempfile.TemporaryDirectory(dir=os.path.dirname(path)) as scratch:
        draft = Path(scratch, "draft")
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o777)) as file:
            file.write(content)
        draft.replace(path)
    return path
