"""What enable() can mend in a process that is already running, and what it comes too late for."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Mapping
from importlib.machinery import PathFinder

from . import _binary
from ._keywords import is_setting

_SHIM = "libjitonce-shim.so"
# These are hooked in full whenever they were imported.
_NEVER_LATE = {"numba", "multiprocessing", "multiprocess"}
_MOST_NAMES = 5

has_dask_plugin = False


def describe(changes: Mapping[str, str | None]) -> list[str]:
    """Call it before the changes are made to the environment."""
    after = {**os.environ, **changes}
    if not after.get(_binary.VARIABLE):
        return []
    notes = [_pocl(after)]
    if "_jitonce" not in sys.modules:
        hooked = {pair.split("=")[0].split(".")[0] for pair in (after.get("JITONCE_INTERNAL_IMPORTS") or "").split(",")}
        notes += [_numba_kernels() if "numba" in hooked else "", _imports(hooked), _children()]
    return [note for note in notes if note]


def move_numba_cache(changes: Mapping[str, str | None]) -> None:
    """On seeing any of its variables change, Numba would reset all that the program has set in numba.config."""
    config = getattr(sys.modules.get("numba.core.config"), "__dict__", {})
    seen = getattr(config.get("_env_reloader"), "old_environ", None)
    if seen is not None and "NUMBA_CACHE_DIR" in changes:
        directory = changes["NUMBA_CACHE_DIR"]
        if config.get("CACHE_DIR") == seen.pop("NUMBA_CACHE_DIR", ""):
            config["CACHE_DIR"] = directory or ""
        if directory is not None:
            seen["NUMBA_CACHE_DIR"] = directory


def _numba_kernels() -> str:
    base = getattr(sys.modules.get("numba.core.serialize"), "ReduceMixin", None)
    if base is None:
        return ""
    # Not isinstance(), which would wake every lazy proxy.
    kernels = [vars(thing) for thing in gc.get_objects() if issubclass(type(thing), base)]
    functions = [kernel["py_func"] for kernel in kernels if kernel.get("overloads") and "py_func" in kernel]
    names = {each.__name__ for each in functions if not each.__globals__.get("__name__", "").startswith("numba.")}
    if not names:
        return ""
    return (
        f"enable() came too late for {_some(names)}, which Numba had already compiled or loaded; "
        "later compiles are shared. Call it earlier to share these too"
    )


def _imports(hooked: set[str]) -> str:
    names = {name for name in hooked - _NEVER_LATE if name in sys.modules}
    if not names:
        return ""
    return (
        f"enable() came after the import of {_some(names)}: too late for kernels already compiled "
        "and caches already opened. Call it before the import"
    )


def _children() -> str:
    process = sys.modules.get("multiprocessing.process")
    server = getattr(sys.modules.get("multiprocessing.forkserver"), "_forkserver", None)
    if getattr(server, "_forkserver_pid", None):
        return "enable() came too late for the fork server and its workers; call it before starting any pool"
    names = [child.name for child in list(process._children)] if process else []
    if any(not name.startswith("Dask") for name in names):
        return "enable() came too late for the workers that multiprocessing had started; call it before starting them"
    if names and not has_dask_plugin:
        return "enable() came too late for Dask's workers; `client.register_plugin(jitonce.dask.Plugin())` reaches them"
    return ""


def _pocl(after: Mapping[str, str | None]) -> str:
    if _SHIM not in (after.get("LD_PRELOAD") or ""):
        return ""
    try:
        with open("/proc/self/maps", errors="replace") as file:
            libraries = file.read()
    except OSError:
        return ""
    if _SHIM in libraries:
        changed = any(is_setting(name) and value != os.environ.get(name) for name, value in after.items())
        too_late = changed and "/libpocl" in libraries
        return "PoCL is loaded, and keeps its earlier settings in this process; call enable() first" if too_late else ""
    hint = "Child processes share their kernels; for this one, start Python under `jitonce run`"
    if "/libpocl" in libraries:
        return f"enable() came too late for PoCL, which is loaded and keeps using its own cache. {hint}"
    if "/libOpenCL" in libraries or PathFinder.find_spec("pyopencl"):
        return f"without the preload, PoCL gets a private cache in this process: safe, but not shared. {hint}"
    return ""


def _some(names: set[str]) -> str:
    rest = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(sorted(names)[:_MOST_NAMES]) + rest
