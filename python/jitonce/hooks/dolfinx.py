"""FFCx, which compiles the forms of DOLFINx, takes a form's C file for its lock. A killed builder leaves that behind.

Ranks share its directory on purpose: rank 0 builds, and after a broadcast the others load. So the directory and the
order stay, and a finished form loads as it always did. Only an unfinished one is built, in a private directory and with
no lock, and then copied there. A rank that cannot see rank 0's files builds too, which `jitonce cc` makes a hit.
"""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from typing import Any

from . import building, client
from .barrier import Call, wraps

TITLE = "FFCx"

_built: dict[str, str] = {}  # for each module's name, the private directory that has it


def install(jit: Any) -> None:
    @wraps("dolfinx", jit, "get_cached_module")
    def get_cached_module(call: Call, module_name: str, object_names: Any, cache_dir: Any, timeout: Any) -> Any:
        is_finished = all(Path(cache_dir, module_name + suffix).exists() for suffix in (".c", ".c.cached"))
        if (not is_finished or client.setting("mode") in ("nocache", "recache")) and _directory():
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
        building.enter(call, private)
        code = call(decl, objects, names, module, options, Path(private), *args, **more)
        _built[module] = private
        # The library must be there before the mark that says so.
        files = sorted(os.listdir(private), key=lambda name: (not name.endswith(".so"), name.endswith(".cached")))
        for name in files:
            if not (name.endswith(".cached") and os.path.exists(f"{usual}/{name}")):
                building.publish(f"{private}/{name}", f"{usual}/{name}")
            if not os.path.exists(f"{usual}/{name}"):
                break
        return code

    @wraps("dolfinx", jit, "_load_objects")
    def load_objects(call: Call, cache_dir: Any, module_name: str, object_names: Any) -> Any:
        return call(_built.pop(module_name, cache_dir), module_name, object_names)


def _directory() -> str:
    """A node with no compiler can only wait for another's files, as it does without jitonce."""
    compiler = building.setuptools_compiler()
    return building.directory("dolfinx") if compiler and shutil.which(compiler[0]) else ""
