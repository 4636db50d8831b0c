"""Shares Numba's compiles. docs/numba.md says what a key covers.

compiles.py and loops.py take over Numba's cache, and lookup.py talks to the agent. keys.py names the inputs that
are known beforehand, with values.py and graph.py to fingerprint them. watch.py traces the rest during a compile;
answers.py and callees.py check those against the process that wants to load it.
"""

from __future__ import annotations

import itertools
import os
import sys
from types import ModuleType
from typing import Any

from .. import client, load

TITLE = "Numba"

_OLDEST = (0, 59)
_PARTS = ("compiles", "inspection", "loops", "marks", "watch")


def install(numba: ModuleType) -> None:
    if tuple(numba.version_info.short) < _OLDEST:
        raise RuntimeError(f"Numba {numba.__version__} is older than 0.59")
    # They are imported here, so that `stand_aside` is still at hand if one of them cannot be.
    parts = {name: load(f"numba.patching.{name}") for name in _PARTS}
    identity = numba.core.bytecode.FunctionIdentity
    compiled_before = next(identity._unique_ids) > 1
    for part in parts.values():
        part.install()
    with numba.core.compiler_lock.global_compiler_lock:
        if compiled_before:
            parts["watch"].forget_earlier_compiles()
        load("numba.patching.wrapping").apply()
        _make_symbols_unique(identity)
    os.register_at_fork(after_in_child=lambda: _make_symbols_unique(identity))


def stand_aside() -> None:
    """The barrier calls this when a hook has failed. Processes that share Numba's own cache damage it."""
    numba = sys.modules["numba"]
    cache = getattr(getattr(numba.core, "caching", None), "Cache", None)
    if hasattr(cache, "load_overload") and hasattr(cache, "save_overload"):
        for name in ("load_overload", "save_overload"):
            setattr(cache, name, _unless_handled(getattr(cache, name)))
    else:
        _use_private_directory(numba)
        os.register_at_fork(after_in_child=lambda: _use_private_directory(numba))


def _make_symbols_unique(identity: Any) -> None:
    """Numba tells functions of one name apart by a counter, so each process must count from somewhere else."""
    identity._unique_ids = itertools.count(int.from_bytes(os.urandom(8), "big"))


def _unless_handled(method: Any) -> Any:
    return lambda *args, **keywords: None if client.handles("numba") else method(*args, **keywords)


def _use_private_directory(numba: ModuleType) -> None:
    import tempfile

    # The run's own directory is removed after the run.
    parent = os.environ.get("NUMBA_CACHE_DIR") or tempfile.gettempdir()
    os.makedirs(parent, mode=0o700, exist_ok=True)
    numba.config.CACHE_DIR = os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(dir=parent)
