"""Marks the functions in which Loopy and PyOpenCL fetch, generate and store, so that ranks wait for one generation.

A function that another version lacks is passed over: its cache is still shared, under a short lease.
"""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

from .barrier import guard
from .pytools import leased

TITLE = "Loopy"

_GENERATORS = {
    "loopy.codegen": ["generate_code_v2"],
    "loopy.schedule": ["get_one_linearized_kernel"],
    "pyopencl.invoker": ["generate_enqueue_and_set_args"],
}


def install(module: ModuleType) -> None:
    for name in _GENERATORS.get(module.__name__, ()):
        _wrap(module, name, leased)
    if module.__name__ == "loopy.tools":
        _wrap(module, "memoize_on_disk", _leasing)
    elif module.__name__ == "loopy.target.execution":
        executor = getattr(module, "ExecutorBase", None)
        _wrap(executor, "get_typed_and_scheduled_translation_unit", leased)
        _wrap(executor, "get_invoker", leased)
    elif module.__name__ == "pyopencl.scan":
        _wrap(getattr(module, "GenericScanKernel", None), "finish_setup", leased)


def _wrap(owner: Any, name: str, wrapper: Callable[[Any], Any]) -> None:
    if hasattr(owner, name):
        setattr(owner, name, wrapper(getattr(owner, name)))


def _leasing(decorator: Callable[..., Any]) -> Callable[..., Any]:
    return guard("loopy", decorator, lambda call, /, *args, **kwargs: leased(call(*args, **kwargs)))
