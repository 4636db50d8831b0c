"""torch.utils.cpp_extension: `load` and `load_inline` build in a directory of their process's own.

So no lock file outlives a killed builder, and nobody loads what another process is writing.
"""

from __future__ import annotations

import functools
import inspect
import os
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import client, toolchain
from .ninja import Project

RUNTIME = "torch-extensions"

# By extension name: torch rebuilds under a new name when the directory changes.
_directories: dict[str, str] = {}
# The directory that the program named, where it may look for the library afterwards.
_named: dict[str, str | None] = {}


def install(extension: Any) -> None:
    own_ninja = extension._run_ninja_build

    @functools.wraps(own_ninja)
    def run_ninja(directory: str, *args: Any, **kwargs: Any) -> None:
        if directory not in _named:
            own_ninja(directory, *args, **kwargs)
            return
        project = Project(directory, versioned=sys.modules["torch"].__path__[0])
        project.once(RUNTIME, {"torch": toolchain.torch_build()}, build=lambda: own_ninja(directory, *args, **kwargs))
        if named := _named[directory]:
            _deliver(project.target, named)

    extension._run_ninja_build = run_ninja
    extension.load = _in_private_directory(extension.load)
    extension.load_inline = _in_private_directory(extension.load_inline)


def _in_private_directory(load: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(load)

    @functools.wraps(load)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if not client.handles(RUNTIME):
            return load(*args, **kwargs)
        options = signature.bind(*args, **kwargs).arguments
        name, named = options["name"], options.get("build_directory")
        if reason := _reason_to_stand_aside(options):
            client.bypass(RUNTIME, name, reason)
            return load(*args, **kwargs)
        if name not in _directories:
            root = client.call("directory", {"scope": "run", "name": RUNTIME}).get("path")
            try:
                _directories[name] = tempfile.mkdtemp(dir=root)
            except OSError:
                return load(*args, **kwargs)
        options["build_directory"] = _directories[name]
        _named[_directories[name]] = named
        if named and "cpp_sources" in options:  # the source moves, but not the headers beside it
            options["extra_include_paths"] = [os.fspath(named), *(options.get("extra_include_paths") or ())]
        return load(**options)

    return wrapper


def _reason_to_stand_aside(options: dict[str, Any]) -> str:
    sources = [str(source) for source in options.get("sources", ())]
    sycl = options.get("with_sycl") or options.get("sycl_sources") or any(s.endswith(".sycl") for s in sources)
    if sycl or sys.modules["torch"].version.hip or os.environ.get("TORCH_EXTENSION_SKIP_NVCC_GEN_DEPENDENCIES") == "1":
        return "the compiler does not list the headers that it reads"
    flags = [flag for name, value in options.items() if name.endswith("flags") for flag in value or ()]
    if options.get("build_directory") and re.search(r"(^|\s)(-[IL]\s*[^/\s]|[^-/\s]\S*\.[aoh]\b)", " ".join(flags)):
        return "a flag names a path relative to build_directory"
    return ""


def _deliver(library: Path, directory: str) -> None:
    try:
        os.makedirs(directory, exist_ok=True)
        toolchain.write_program(os.path.join(directory, library.name), library.read_bytes())
    except OSError:
        pass  # torch loads the private copy
