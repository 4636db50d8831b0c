"""PyTensor's C back end takes one lock for its whole compile directory, and fails those who wait too long for it.

Its Numba back end keeps its files under base_compiledir, which stays where it is.
"""

from __future__ import annotations

import os
import sys
from typing import Any

from . import building
from .barrier import Call, wraps

TITLE = "PyTensor"

_private = ""  # the compile directory, if it is ours. It cannot change, so forked processes keep it and its lock.


def install(module: Any) -> None:
    if module.__name__.endswith(".configdefaults"):
        _move_directory(module.config)
    else:
        _wrap_compiles(module)


def _move_directory(config: Any) -> None:
    """Only the default moves. A `compiledir` that the user sets stays."""

    @wraps("pytensor", config._config_var_dict["compiledir"], "_default")
    def default(call: Call) -> Any:
        global _private
        # `pytensor-cache` exists to show and to clear the usual directory.
        if (
            building.can_share_extensions([config.cxx])
            and os.path.basename(sys.argv[0] if sys.argv else "") != "pytensor-cache"
        ):
            _private = building.directory("pytensor")
        return _private or call()


def _wrap_compiles(cmodule: Any) -> None:
    @wraps("pytensor", cmodule.GCC_compiler, "compile_str")
    def compile_str(call: Call, module_name: str, src_code: str, location: Any = None, *args: Any, **more: Any) -> Any:
        if _private and location:
            building.enter(call, os.path.abspath(location))  # each module has a directory with a random name
        return call(module_name, src_code, location, *args, **more)

    def try_compile(call: Call, *args: Any, **options: Any) -> Any:
        """Every process compiles these probes, as for BLAS, even with a full cache."""
        if cmodule.config.compiledir and _private:  # the directory is chosen when it is first read
            building.enter(call, _private)
        return call(*args, **options)

    for name in ("try_compile_tmp", "try_flags"):
        wraps("pytensor", cmodule.GCC_compiler, name)(try_compile)
