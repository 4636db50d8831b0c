"""Tells the agent how a pool's worker died. The pool itself replaces the worker and forgets."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from . import load
from .barrier import Call, wraps

TITLE = "multiprocessing's pools"

_MAX_REPORTS = 8  # a failing initializer kills workers without end


def install(module: ModuleType) -> None:
    maintain = getattr(module.Pool, "_maintain_pool", None)
    code = getattr(maintain, "__code__", None)
    names = code.co_varnames[: code.co_argcount] if code else ()
    if maintain is None or not {"pool", "maxtasksperchild"} <= set(names):
        return  # `jitonce doctor --pid` still recognises the hang
    reports = 0

    @wraps("pools", module.Pool, "_maintain_pool")
    def maintain_and_report(call: Call, /, *arguments: Any, **keywords: Any) -> Any:
        nonlocal reports
        given = dict(zip(names, arguments), **keywords)
        before = list(given["pool"])
        result = call(*arguments, **keywords)
        may_retire = given["maxtasksperchild"] is not None
        for worker in set(before) - set(given["pool"]):
            if (worker.exitcode or not may_retire) and reports < _MAX_REPORTS:
                reports += 1
                load("client").call("worker-died", {"pid": str(worker.pid), "exitcode": str(worker.exitcode)})
        return result
