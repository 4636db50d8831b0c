"""Runs each runtime's hook when that runtime is imported.

The binary installs this package as `_jitonce`, so its modules use relative imports alone.
This file runs in every interpreter: it imports nothing that start-up has not already loaded.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# The variables as they were at start(): a program may clear its own before its first compile.
environment: dict[str, str] = {}

_pending: dict[str, list[str]] = {}
_known: set[str] = set()
_warned: set[str] = set()


def start() -> None:
    """Hook the runtimes that the environment names. Call it again after a setting changes."""
    environment.clear()
    environment.update(os.environ)
    client = sys.modules.get(f"{__name__}.client")
    if client is not None:
        client.reset()
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    for pair in environment.get("JITONCE_INTERNAL_IMPORTS", "").split(","):
        if pair and pair not in _known:
            _known.add(pair)
            trigger, _, hook = pair.partition("=")
            _pending.setdefault(trigger, []).append(hook)
    for trigger in [name for name in _pending if name in sys.modules]:
        _install(trigger)


def say(text: str) -> None:
    """Write a line to the real stderr, in one piece so that ranks do not interleave."""
    try:  # noqa: SIM105 - contextlib is slow to import
        os.write(2, f"jitonce: {text}\n".encode(errors="backslashreplace"))
    except OSError:
        pass


def warn_once(cause: str, text: str) -> None:
    if cause not in _warned:
        _warned.add(cause)
        say(text)


def _install(trigger: str) -> None:
    for hook in _pending.pop(trigger, ()):
        try:
            _import_hook(hook).install(sys.modules[trigger])
        except Exception as error:
            warn_once(hook, f"cannot hook {trigger} ({error!r}); its compiles are not shared")


def _import_hook(hook: str) -> Any:
    # The hooks' directory is ours, so keep their bytecode even where the user's is not kept.
    setting, sys.dont_write_bytecode = sys.dont_write_bytecode, False
    try:
        return __import__(f"{__name__}.{hook}", fromlist=["install"])
    finally:
        sys.dont_write_bytecode = setting


class _Finder:
    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _pending:
            return None
        finders: list[Any] = sys.meta_path
        for finder in finders[finders.index(cls) + 1 :]:
            spec: ModuleSpec | None = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    """Stands in for a module's loader until the module has run, and leaves no trace on it."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        if self._spec.name in sys.modules:
            _install(self._spec.name)
