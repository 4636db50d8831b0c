"""Tells the agent how a pool's worker died. The pool itself replaces the worker and forgets."""

from __future__ import annotations

from types import ModuleType
from typing import Any

_MAX_REPORTS = 8  # a failing initializer kills workers without end


def install(module: ModuleType) -> None:
    join_exited = getattr(module.Pool, "_join_exited_workers", None)
    if join_exited is None:
        return  # the hang is still recognised, without the worker's signal
    reports = 0

    def join_and_report(pool: list[Any]) -> Any:
        nonlocal reports
        before = list(pool)
        cleaned = join_exited(pool)
        for worker in before:
            if cleaned and worker not in pool and worker.exitcode and reports < _MAX_REPORTS:
                reports += 1
                _report(worker)
        return cleaned

    module.Pool._join_exited_workers = staticmethod(join_and_report)


def _report(worker: Any) -> None:
    try:
        from . import client

        client.call("worker-died", {"pid": str(worker.pid), "exitcode": str(worker.exitcode)})
    except Exception:  # this is the pool's own thread, which must live on
        pass
