"""Tells the agent how a pool's worker died. The pool itself replaces the worker and forgets."""

from __future__ import annotations

from types import ModuleType
from typing import Any

_MAX_REPORTS = 8  # a failing initializer kills workers without end


def install(module: ModuleType) -> None:
    maintain = getattr(module.Pool, "_maintain_pool", None)
    code = getattr(maintain, "__code__", None)
    names = code.co_varnames[: code.co_argcount] if code else ()
    if maintain is None or not {"pool", "maxtasksperchild"} <= set(names):
        return  # `jitonce doctor --pid` still recognises the hang
    reports = 0

    def maintain_and_report(*arguments: Any, **keywords: Any) -> Any:
        nonlocal reports
        given = dict(zip(names, arguments), **keywords)
        before = list(given["pool"])
        result = maintain(*arguments, **keywords)
        may_retire = given["maxtasksperchild"] is not None
        for worker in set(before) - set(given["pool"]):
            if (worker.exitcode or not may_retire) and reports < _MAX_REPORTS:
                reports += 1
                _report(worker)
        return result

    module.Pool._maintain_pool = staticmethod(maintain_and_report)


def _report(worker: Any) -> None:
    try:
        from . import client

        client.call("worker-died", {"pid": str(worker.pid), "exitcode": str(worker.exitcode)})
    except Exception:  # this is the pool's own thread, which must live on
        pass
