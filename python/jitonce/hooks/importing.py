"""Installs a runtime's hooks as soon as the module that they wrap has run."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import _pending, barrier, load


def find_spec(ours: Any, name: str, path: Sequence[str] | None, target: ModuleType | None) -> ModuleSpec | None:
    """Find the module as Python would have, with the finders after ours, and give it a loader that reports back."""
    finders: list[Any] = sys.meta_path
    for finder in finders[finders.index(ours) + 1 :]:
        if not hasattr(finder, "find_spec"):
            continue
        spec: ModuleSpec | None = barrier.for_program(finder.find_spec, name, path, target)
        if spec is not None:
            if hasattr(spec.loader, "exec_module"):
                spec.loader = _Loader(spec)  # type: ignore[assignment]
            return spec
    return None


def install(trigger: str) -> None:
    """Install the hooks that wait for a module. A hook's name begins with its runtime's, as in `triton.tuning`."""
    for hook in _pending.pop(trigger, ()):
        runtime = hook.partition(".")[0]
        try:
            if not barrier.has_failed(runtime):
                load(hook).install(sys.modules[trigger])
        except BaseException as error:
            barrier.stand_aside(runtime, error)  # whoever raised it, half of the hooks must not act alone
            if barrier.is_the_programs(error):
                raise


class _Loader:
    """Stands in for a module's loader until the module has run, and leaves no trace on it."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        barrier.for_program(self._loader.exec_module, module)
        if self._spec.name in sys.modules:
            install(self._spec.name)
