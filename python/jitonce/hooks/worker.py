"""A worker of `jitonce warm` or of `--ahead`. It answers the steps that internal/warm sends, one line of JSON each.

A runtime can be warmed if its package has a module `recipes.replay` with these:

- `install(module)`, which runs after its hooks' own. If `defers` is set, it puts off the compiles that imports ask for.
- `declared()`, which returns the name and a recipe's body for each compile that was put off.
- `replay(body)`, which asks for that compile, or raises Outdated.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
from typing import Any

from . import _pending, barrier, client, load
from .client import recipes

_RUNTIMES = ("numba",)  # each is also the name of the module that its hooks wait for
_STEPS, _REPLIES = 3, 4  # descriptors
_LOWEST_PRIORITY = 19

defers = False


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
                reply = _take(step)
            except BaseException as error:  # a module may call sys.exit
                reply = _blame(error, step)
            if os.getpid() != pid:  # an import has forked
                break
            print(json.dumps({**reply, "stored": state.stored}), file=replies, flush=True)
            state.stored.clear()
    os._exit(0)


def _take(step: dict[str, Any]) -> dict[str, Any]:
    if "setup" in step:
        _set_up(step["setup"])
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


def _set_up(setup: dict[str, Any]) -> None:
    global defers
    defers = setup["defers"]
    # The hooks have kept a copy of the variables, so the agent still sees a process of the job.
    for name in setup["unset"]:
        os.environ.pop(name, None)
    if setup["gives_way"]:
        client.setting("mode")  # this connects, and a process that is already nice would get an agent of its own
        os.nice(_LOWEST_PRIORITY)
    wanted = setup["path"] if "" in setup["path"] else [*setup["path"], ""]
    own = [item for item in sys.path if item not in wanted]
    sys.path[:] = [each for item in wanted for each in ([item] if item else own)]
    sys.argv[:] = ["jitonce-worker"]
    if setup.get("main"):  # a module may import the main script by its name, and so run it
        sys.modules[setup["main"]] = None  # type: ignore[assignment]
    for runtime in _RUNTIMES:
        _pending.setdefault(runtime, []).append(f"{runtime}.recipes.replay")
        if runtime in sys.modules:
            load("importing").install(runtime)


def _blame(error: BaseException, step: dict[str, Any]) -> dict[str, Any]:
    is_gone = isinstance(error, ModuleNotFoundError) and f"{step.get('import')}.".startswith(f"{error.name}.")
    if is_gone or isinstance(error, Outdated):
        return {"outcome": "outdated", "reason": str(error)}
    # Numba's first line only names the stage that failed.
    lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith("Failed in ")]
    return {"outcome": "failed", "reason": ": ".join([type(error).__name__, *lines[:1]])[:300]}
