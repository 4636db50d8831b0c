"""Finds the values that a function reads from outside itself."""

from __future__ import annotations

import builtins
import importlib
import importlib.util
import os
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from .bytecode import Chain, summarise
from .names import is_installed, is_toolchain, module_name

UNBOUND = ("no value",)


def references(function: FunctionType) -> dict[str, Any]:
    """By names that read well in an explanation: "global N", "attribute helper.K", "closure n", "default n"."""
    summary = summarise(function.__code__)
    found = {}
    for chain in summary.globals:
        value = function.__globals__.get(chain[0], vars(builtins).get(chain[0], UNBOUND))
        path, value = _follow(chain, value)
        found[f"attribute {path}" if "." in path else f"global {path}"] = value
    found.update(captured(function))
    found.update(_defaults(function))
    for name, value in found.items():
        if value is os.environ or value is os.getenv:  # the whole of it differs from rank to rank
            found[name] = [os.environ.get(word) for word in sorted(summary.words) if word.isidentifier()]
    for name in summary.imports:
        for module in _imported(name, function):
            found.update(_attributes(module, summary.words))
    return found


def captured(function: FunctionType) -> Iterator[tuple[str, Any]]:
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
    for chain in summarise(function.__code__).cells if cells else ():
        try:
            path, value = _follow(chain, cells[chain[0]].cell_contents)
        except ValueError:
            path, value = chain[0], UNBOUND
        yield f"closure {path}", value


def _defaults(function: FunctionType) -> Iterator[tuple[str, Any]]:
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    positional = zip(reversed(names), reversed(function.__defaults__ or ()))
    for name, value in (*positional, *(function.__kwdefaults__ or {}).items()):
        yield f"default {name}", value


def _follow(chain: Chain, value: Any) -> tuple[str, Any]:
    length = 1
    while length < len(chain) and isinstance(value, ModuleType):
        value = getattr(value, chain[length], UNBOUND)
        length += 1
    return ".".join(chain[:length]), value


def _imported(name: str, function: FunctionType) -> Iterator[ModuleType]:
    """What an import statement inside the function may mean. Other installed packages are not imported."""
    package = function.__globals__.get("__package__") or ""
    parents = [package.rsplit(".", up)[0] for up in range(package.count(".") + 1)] if package else []
    for candidate in [name, *(f"{parent}.{name}".rstrip(".") for parent in parents)]:
        top = candidate.partition(".")[0]
        try:
            if top != package.partition(".")[0]:
                spec = importlib.util.find_spec(top)
                if spec is None or is_installed(spec.origin) or not _is_local(spec.origin):
                    continue
            module = importlib.import_module(candidate)
            for word in summarise(function.__code__).words if hasattr(module, "__path__") else ():
                if word.isidentifier() and word[0] != "_" and word in function.__code__.co_names:
                    __import__(candidate, fromlist=[word])
        except Exception:
            continue
        if not is_toolchain(module.__name__):
            yield module


def _is_local(origin: str | None) -> bool:
    return origin not in ("built-in", "frozen") and not (origin or "").startswith(os.path.dirname(os.__file__))


def _attributes(module: ModuleType, words: set[str]) -> Iterator[tuple[str, Any]]:
    for word in sorted(words & vars(module).keys()):
        value = vars(module)[word]
        if isinstance(value, ModuleType) and value.__name__.startswith(f"{module.__name__}."):
            yield from _attributes(value, words)
        elif not word.startswith("__"):
            yield f"attribute {module_name(module.__name__)}.{word}", value
