"""A worker of `jitonce warm` or of `--ahead`. It answers the steps that internal/warm sends, one line of JSON each.

A runtime can be warmed if its package has a module `recipes.replay` with these:

- `install(module)`, which runs after its hooks' own. It takes on `premises` and, if `defers` is set, puts off the
  compiles that imports ask for.
- `declared()`, which returns the name and a recipe's body for each compile that was put off.
- `replay(body)`, which asks for that compile, or raises Outdated.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

from . import _pending, barrier, client, load
from .client import recipes

_RUNTIMES = ("numba",)  # each is also the name of the module that its hooks wait for
_STEPS, _REPLIES = 3, 4  # descriptors
_LOWEST_PRIORITY = 19
_PRIORITY_TRIES = 100  # a machine takes one change to a session's priority in each tenth of a second

defers = False
# Those of all the job's recipes, in its order. They hold before the first import, since an import may compile.
premises: list[str] = []


class Outdated(Exception):
    """Today's code has no such function or signature."""


def serve() -> None:
    recipes.worker = state = recipes.Worker()
    for descriptor in (_STEPS, _REPLIES):
        os.set_inheritable(descriptor, False)
    pid = os.getpid()
    with open(_STEPS, "rb") as steps, open(_REPLIES, "w") as replies:
        for line in steps:
            step = json.loads(line)
            state.hold = step.get("hold")
            try:
                reply = _take(step, state)
            except BaseException as error:  # a module may call sys.exit
                reply = _blame(error, step)
            if os.getpid() != pid:  # an import has forked
                break
            print(json.dumps({**reply, "stored": state.stored}), file=replies, flush=True)
            state.stored.clear()
    os._exit(0)


def _take(step: dict[str, Any], state: recipes.Worker) -> dict[str, Any]:
    if "setup" in step:
        state.origin = json.dumps({**step["setup"]["origin"], "worker": True})
        _set_up(**step["setup"])
    elif "import" in step:
        importlib.import_module(step["import"])
    elif "declared" in step:
        found = [
            (runtime, *each) for runtime in _RUNTIMES if runtime in sys.modules for each in _of(runtime).declared()
        ]
        return {"recipes": [dict(zip(("runtime", "name", "body"), each)) for each in found]}
    elif "body" in step:
        _of(step["runtime"].partition("-")[0]).replay(step["body"])
    return {}


def _of(runtime: str) -> Any:
    if runtime not in _RUNTIMES:
        raise Outdated(f"this jitonce cannot replay a recipe for {runtime}")
    importlib.import_module(runtime)
    if barrier.has_failed(runtime) or not client.handles(runtime):
        raise RuntimeError(f"the hooks for {runtime} are off")
    return load(f"{runtime}.recipes.replay")


def _set_up(origin: dict[str, Any], unset: list[str], deferring: bool, settled: list[str], gives_way: bool) -> None:
    global defers
    defers = deferring
    premises.extend(settled)
    # The hooks have kept a copy of the variables, so the agent still sees a process of the job.
    for name in unset:
        os.environ.pop(name, None)
    if gives_way:
        _give_way()
    wanted = origin["path"] if "" in origin["path"] else [*origin["path"], ""]
    own = [item for item in sys.path if item not in wanted]
    sys.path[:] = [each for item in wanted for each in ([item] if item else own)]
    sys.argv[:] = ["jitonce-worker"]
    # An import of the main script would run it, unless it is written for that, as one that the job imported must be.
    if origin.get("main") and not origin.get("imports_main"):
        sys.modules[origin["main"]] = None  # type: ignore[assignment]
    for runtime in _RUNTIMES:
        _pending.setdefault(runtime, []).append(f"{runtime}.recipes.replay")
        if runtime in sys.modules:
            load("importing").install(runtime)


def _give_way() -> None:
    client.setting("mode")  # this connects, and a process that is already nice would get an agent of its own
    os.nice(_LOWEST_PRIORITY)
    # Linux may share the CPU among sessions before it looks at processes. And if memory runs out, it should kill this.
    for name, value in (("autogroup", _LOWEST_PRIORITY), ("oom_score_adj", 1000)):
        for _ in range(_PRIORITY_TRIES):
            with barrier.catching(OSError) as caught:
                Path("/proc/self", name).write_text(str(value))
            if not isinstance(caught.error, BlockingIOError):
                break
            time.sleep(0.1)


def _blame(error: BaseException, step: dict[str, Any]) -> dict[str, Any]:
    if isinstance(error, ModuleNotFoundError) and sys.modules.get(str(error.name), ...) is None:
        return {"outcome": "failed", "reason": f"that would run the job's main script, {error.name}"}
    is_gone = isinstance(error, ModuleNotFoundError) and f"{step.get('import')}.".startswith(f"{error.name}.")
    if is_gone or isinstance(error, Outdated):
        return {"outcome": "outdated", "reason": str(error)}
    # Numba's first line only names the stage that failed.
    lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith("Failed in ")]
    return {"outcome": "failed", "reason": ": ".join([type(error).__name__, *lines[:1]])[:300]}
