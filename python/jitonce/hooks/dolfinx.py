"""FFCx, which compiles the forms of DOLFINx, takes a form's C file for its lock. A killed builder leaves that behind.

Ranks share its directory on purpose: rank 0 builds, and after a broadcast the others load. So the directory and the
order stay, and a finished form loads as it always did. Only an unfinished one is built, in a private directory and with
no lock, and then copied there. A rank that cannot see rank 0's files builds too, which `jitonce cc` makes a hit.
"""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path
from typing import Any

from . import building, client
from .barrier import Call, wraps

TITLE = "FFCx"

_SET_IN_COMMENT = re.compile(r"^( *// (?:In|Out)puts: )([\w, ]*)$", re.MULTILINE)

_built: dict[str, str] = {}  # for each module's name, the private directory that has it


def install(module: Any) -> None:
    if module.__name__ == "ffcx.compiler":
        _wrap_generator(module)
    else:
        _wrap_jit(module)


def _wrap_generator(compiler: Any) -> None:
    @wraps("dolfinx", compiler, "compile_ufl_objects")
    def sort_comments(call: Call, *args: Any, **options: Any) -> Any:
        """Some comments list a set, whose order differs in each process. Equal forms would then never hit."""

        def sort(comment: re.Match[str]) -> str:
            return comment[1] + ", ".join(sorted(comment[2].split(", ")))

        result = call(*args, **options)
        if building.current() and isinstance(result[0], list):
            result[0][:] = [_SET_IN_COMMENT.sub(sort, text) for text in result[0]]
        return result


def _wrap_jit(jit: Any) -> None:
    @wraps("dolfinx", jit, "get_cached_module")
    def get_cached_module(call: Call, module_name: str, object_names: Any, cache_dir: Any, timeout: Any) -> Any:
        must_build = not _is_finished(cache_dir, module_name) or client.setting("mode") in ("nocache", "recache")
        if must_build and _directory():
            return None, None
        return call(module_name, object_names, cache_dir, timeout)

    @wraps("dolfinx", jit, "_compile_objects")
    def compile_objects(
        call: Call, decl: Any, objects: Any, names: Any, module: str, options: Any, usual: Any, *args: Any, **more: Any
    ) -> Any:
        if not _directory():
            return call(decl, objects, names, module, options, usual, *args, **more)
        private = os.path.join(_directory(), os.urandom(8).hex())  # FFCx will not build twice in one place
        usual = os.path.abspath(usual)
        call.defer(lambda: _publish(private, usual, module, failed=not call.returned))
        building.enter(call, private)
        code = call(decl, objects, names, module, options, Path(private), *args, **more)
        _built[module] = private
        return code

    @wraps("dolfinx", jit, "_load_objects")
    def load_objects(call: Call, cache_dir: Any, module_name: str, object_names: Any) -> Any:
        return call(_built.pop(module_name, cache_dir), module_name, object_names)


def _is_finished(directory: Any, module: str) -> bool:
    return all(Path(directory, module + suffix).exists() for suffix in (".c", ".c.cached"))


def _directory() -> str:
    """A node with no compiler can only wait for another's files, as it does without jitonce."""
    compiler = building.setuptools_compiler()
    return building.directory("dolfinx") if compiler and shutil.which(compiler[0]) else ""


def _publish(private: str, usual: str, module: str, *, failed: bool) -> None:
    if failed:  # FFCx keeps the source under this name, for people to read
        building.publish(f"{private}/{module}.c", f"{usual}/{module}.c.failed")
        return
    if _is_finished(usual, module) and client.setting("mode") != "recache":  # others may have mapped that library
        return
    needed = [name for name in os.listdir(private) if name.endswith(".so")] + [f"{module}.c"]
    for name in needed:
        building.publish(f"{private}/{name}", f"{usual}/{name}")
    # This marks the form as finished. If a copy has failed, the library there may be half of a killed linker's.
    if all(building.is_published(f"{private}/{name}", f"{usual}/{name}") for name in needed):
        building.publish(f"{private}/{module}.c.cached", f"{usual}/{module}.c.cached")
