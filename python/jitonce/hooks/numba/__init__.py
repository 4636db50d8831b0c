"""Shares Numba's compiles. docs/numba.md says what a key covers.

compiles.py and loops.py take over Numba's cache, and lookup.py talks to the agent. keys.py names the inputs that
are known beforehand, with values.py and graph.py to fingerprint them. watch.py traces the rest during a compile;
answers.py and callees.py check those against the process that wants to load it.
"""

from __future__ import annotations

import itertools
import os
from types import ModuleType
from typing import Any

from .. import client, warn_once

_OLDEST = (0, 59)

_failure: Exception | None = None
try:
    from . import compiles, inspection, loops, marks, patching, watch
except Exception as error:
    _failure = error


def install(numba: ModuleType) -> None:
    try:
        if tuple(numba.version_info.short) < _OLDEST:
            raise RuntimeError("it is older than 0.59")
        if _failure is not None:
            raise _failure
        identity = numba.core.bytecode.FunctionIdentity
        compiled_before = next(identity._unique_ids) > 1
        for part in (compiles, inspection, loops, marks, watch):
            part.install()
        with numba.core.compiler_lock.global_compiler_lock:
            if compiled_before:
                watch.forget_earlier_compiles()
            patching.apply()
            _make_symbols_unique(identity)
    except Exception as error:
        warn_once(
            "numba",
            f"cannot hook Numba {getattr(numba, '__version__', '')} ({error}); "
            "every process compiles for itself. Try a newer jitonce, or Numba 0.59 or later",
        )
        _switch_off_cache(numba)
    else:
        os.register_at_fork(after_in_child=lambda: _make_symbols_unique(identity))


def _make_symbols_unique(identity: Any) -> None:
    """Numba tells functions of one name apart by a counter, so each process must count from somewhere else."""
    identity._unique_ids = itertools.count(int.from_bytes(os.urandom(8), "big"))


def _switch_off_cache(numba: ModuleType) -> None:
    """Processes that share Numba's own cache damage it."""
    cache = getattr(getattr(numba.core, "caching", None), "Cache", None)
    if hasattr(cache, "load_overload") and hasattr(cache, "save_overload"):
        for name in ("load_overload", "save_overload"):
            setattr(cache, name, _unless_handled(getattr(cache, name)))
    else:
        _use_private_directory(numba)
        os.register_at_fork(after_in_child=lambda: _use_private_directory(numba))


def _unless_handled(method: Any) -> Any:
    return lambda *args, **keywords: None if client.handles("numba") else method(*args, **keywords)


def _use_private_directory(numba: ModuleType) -> None:
    import tempfile

    # The run's own directory is removed after the run.
    parent = os.environ.get("NUMBA_CACHE_DIR") or tempfile.gettempdir()
    os.makedirs(parent, mode=0o700, exist_ok=True)
    numba.config.CACHE_DIR = os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(dir=parent)
