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
from .names import installed_release, is_installed, is_toolchain, module_name

UNBOUND = ("no value",)

Read = tuple[Any, str, Any]  # the arguments of dict.get or getattr


def references(function: FunctionType, global_chains: list[Chain] | None = None) -> dict[str, Any]:
    """By names that read well in an explanation: "global N", "attribute helper.K", "closure n", "default n"."""
    summary = summarise(function.__code__)
    found = {}
    for chain in summary.globals if global_chains is None else global_chains:
        path, value = _follow(chain, _global(function, chain[0]))
        found[f"attribute {path}" if "." in path else f"global {path}"] = value
    found.update(captured(function))
    found.update(_defaults(function))
    for name in summary.imports:
        found.update(_imported(name, function))
    for name, value in found.items():
        if value is os.environ or value is os.getenv:  # the whole of it differs from rank to rank
            words = {*summary.words, *(word for word in found.values() if type(word) is str)}
            found[name] = [os.environ.get(word) for word in sorted(words) if word.isidentifier()]
    return found


def reads(function: FunctionType) -> tuple[list[Read], list[Read]]:
    """The items and the attributes that `references` reads, for a function with no import statement."""
    summary = summarise(function.__code__)
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
    items: list[Read] = [(function.__globals__, chain[0], UNBOUND) for chain in summary.globals]
    items += [(vars(builtins), name, UNBOUND) for space, name, _ in items if name not in space]
    items += [(function.__kwdefaults__, name, UNBOUND) for name in function.__kwdefaults__ or ()]
    attributes: list[Read] = [(function, name, None) for name in ("__code__", "__defaults__", "__kwdefaults__")]
    attributes += [(cell, "cell_contents", None) for cell in cells.values()]
    starts = [(chain, _global(function, chain[0])) for chain in summary.globals]
    for chain, value in (*starts, *((chain, cells[chain[0]].cell_contents) for chain in summary.cells)):
        for name in chain[1:]:
            if isinstance(value, ModuleType):
                attributes.append((value, name, UNBOUND))
                value = getattr(value, name, UNBOUND)
    return items, attributes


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


def _global(function: FunctionType, name: str) -> Any:
    return function.__globals__.get(name, vars(builtins).get(name, UNBOUND))


def _follow(chain: Chain, value: Any) -> tuple[str, Any]:
    length = 1
    while length < len(chain) and isinstance(value, ModuleType):
        value = getattr(value, chain[length], UNBOUND)
        length += 1
    return ".".join(chain[:length]), value


def _imported(name: str, function: FunctionType) -> Iterator[tuple[str, Any]]:
    """What an import statement inside the function may mean. Other installed packages count by their release."""
    package = function.__globals__.get("__package__") or ""
    parents = [package.rsplit(".", up)[0] for up in range(package.count(".") + 1)] if package else []
    for candidate in [name, *(f"{parent}.{name}".rstrip(".") for parent in parents)]:
        top = candidate.partition(".")[0]
        try:
            if top != package.partition(".")[0]:
                spec = importlib.util.find_spec(top)
                if spec is not None and is_installed(spec.origin) and not is_toolchain(top):
                    yield f"version {top}", installed_release(str(spec.origin), candidate)
                if spec is None or is_installed(spec.origin) or not _is_local(spec.origin):
                    continue
            module = importlib.import_module(candidate)
            for word in summarise(function.__code__).words if hasattr(module, "__path__") else ():
                if word.isidentifier() and word[0] != "_" and word in function.__code__.co_names:
                    __import__(candidate, fromlist=[word])
        except Exception:
            continue
        if not is_toolchain(module.__name__):
            yield from _attributes(module, summarise(function.__code__).words)


def _is_local(origin: str | None) -> bool:
    return origin not in ("built-in", "frozen") and not (origin or "").startswith(os.path.dirname(os.__file__))


def _attributes(module: ModuleType, words: set[str]) -> Iterator[tuple[str, Any]]:
    for word in sorted(words & vars(module).keys()):
        value = vars(module)[word]
        if isinstance(value, ModuleType) and value.__name__.startswith(f"{module.__name__}."):
            yield from _attributes(value, words)
        elif not word.startswith("__"):
            yield f"attribute {module_name(module.__name__)}.{word}", value
