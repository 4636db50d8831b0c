"""Shares Numba's compiles, by taking the place of its cache. docs/numba.md is the user's view of this.

Numba asks for one signature of one function. What comes out is a CompileResult, loaded if that is certain to give the
program what a compile would, and compiled otherwise. The four packages are used in this order:

1. `patching` catches the request. `compiles.py` makes a `Request`, which puts a `Lookup` in the place of the function's
   cache for that one call.
2. `keys` fingerprints all that the function can reach: its code, globals, closure, callees and argument types. These
   form a graph, whose digests are the parts of the key. A value that is not understood means that nothing is stored.
3. `entries.lookup` asks the agent for that key.

On a miss, Numba compiles, and:

4. `tracing` records what no source shows: the extensions that Numba consulted, the version of each callee and helper
   that it linked, and the warnings that it gave.
5. `entries.entry.make` joins that trace and the machine code into an entry. Where the code needs one of the program's
   objects, such as a class that it raises, the entry names its place in the graph, and holds no copy.

On a hit:

4. `entries.entry.Candidate` checks the entry's trace against this process, by asking the same extensions again.
   If an input differs, it joins the key, and the lookup goes back to step 3.
5. The candidate finds this process's objects at the entry's places, links the code, shows the warnings again, and gives
   the callees the signatures that a compile would have given them.

Compiles nest, since Numba compiles a callee while it types the caller. It also compiles helpers: functions that only
ever become part of their callers, such as its own implementation of np.mean. They take the same steps, so that an
edited kernel is built from loaded helpers. All of this runs under Numba's compiler lock.

Each stored compile also leaves a recipe, from which a worker of `jitonce warm` can ask for it again: see `recipes`.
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
_PARTS = ("compiles", "inspection", "links", "loops", "marks", "births", "subroutines", "uncached", "watch")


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
