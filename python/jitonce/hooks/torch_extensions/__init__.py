"""torch.utils.cpp_extension: `load` and `load_inline` build in a directory of their process's own.

So no lock file outlives a killed builder, and nobody loads what another process is writing.
"""

from __future__ import annotations

import inspect
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

from .. import client, toolchain
from ..barrier import Call, catching, wraps
from .ninja import Project

TITLE = "torch.utils.cpp_extension"
RUNTIME = "torch-extensions"  # in keys and settings
_HOOKS = "torch_extensions"  # for the barrier, which knows a runtime by the name of its module

# By extension name: torch rebuilds under a new name when the directory changes.
_directories: dict[str, str] = {}
# The directory that the program named, where it may look for the library afterwards.
_named: dict[str, str | None] = {}


def install(extension: Any) -> None:
    @wraps(_HOOKS, extension, "_run_ninja_build")
    def run_ninja(call: Call, directory: str, *args: Any, **kwargs: Any) -> None:
        if directory not in _named:
            call(directory, *args, **kwargs)
            return
        project = Project(directory, versioned=sys.modules["torch"].__path__[0])
        project.once(RUNTIME, {"torch": toolchain.torch_build()}, build=lambda: call(directory, *args, **kwargs))
        if named := _named[directory]:
            _deliver(project.target, named)

    for name in ("load", "load_inline"):
        wraps(_HOOKS, extension, name)(_load_in_private_directory)


def _load_in_private_directory(call: Call, /, *args: Any, **kwargs: Any) -> Any:
    if not client.handles(RUNTIME):
        return call(*args, **kwargs)
    with catching(TypeError) as caught:
        options = inspect.signature(call.original).bind(*args, **kwargs).arguments
    if caught.error is not None:  # the program passed bad arguments, and torch will say which
        return call(*args, **kwargs)
    name, named = options["name"], options.get("build_directory")
    if reason := _reason_to_stand_aside(options):
        client.bypass(RUNTIME, name, reason)
        return call(*args, **kwargs)
    with catching(OSError) as caught:
        directory = _private_directory(name)
    if caught.error is not None:
        return call(*args, **kwargs)
    options["build_directory"], _named[directory] = directory, named
    if named and "cpp_sources" in options:  # the source moves, but not the headers beside it
        options["extra_include_paths"] = [os.fspath(named), *(options.get("extra_include_paths") or ())]
    return call(**options)


def _private_directory(name: str) -> str:
    if name not in _directories:
        root = client.call("directory", {"scope": "run", "name": RUNTIME}).get("path")
        _directories[name] = tempfile.mkdtemp(dir=root)
    os.makedirs(_directories[name], mode=0o700, exist_ok=True)  # a cleaner may have emptied the scratch directory
    return _directories[name]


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
    with catching(OSError):  # torch loads the private copy, so the program runs without this one
        os.makedirs(directory, exist_ok=True)
        toolchain.write_program(os.path.join(directory, library.name), library.read_bytes())
