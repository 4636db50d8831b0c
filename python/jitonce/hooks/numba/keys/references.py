"""Finds the values that a function reads from outside itself."""

from __future__ import annotations

import builtins
import importlib
import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator
from types import FunctionType, ModuleType
from typing import Any

from ...barrier import catching
from .bytecode import Chain, summarise
from .names import installed_release, is_installed, is_toolchain, module_name

UNBOUND = ("no value",)

Read = tuple[Any, str, Any]  # the arguments of dict.get or getattr


def references(function: FunctionType, chains: tuple[list[Chain], list[Chain]] | None = None) -> dict[str, Any]:
    """By names that read well in an explanation: "global N", "attribute helper.K", "closure n", "default n".

    `chains` narrows it to some of the globals and some of the cells.
    """
    summary = summarise(function.__code__)
    global_chains, cell_chains = chains or (summary.globals, summary.cells)
    found = {}
    for chain in global_chains:
        path, value = _follow(chain, _global(function, chain[0]))
        found[f"attribute {path}" if "." in path else f"global {path}"] = value
    found.update(captured(function, cell_chains))
    found.update(_defaults(function))
    for name in summary.imports:
        found.update(_imported(name, function))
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


def captured(function: FunctionType, chains: Iterable[Chain] | None = None) -> Iterator[tuple[str, Any]]:
    """The values that it reads from its closure."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
    if cells:
        for chain in summarise(function.__code__).cells if chains is None else chains:
            try:
                contents = cells[chain[0]].cell_contents
            except ValueError:  # the variable has not been assigned yet
                contents = UNBOUND
            path, value = _follow(chain, contents)
            yield f"closure {path}", value


def attribute(module: ModuleType, name: str) -> Any:
    """A module's attribute, which its __getattr__ may compute, or UNBOUND."""
    with catching(Exception):
        return getattr(module, name)
    return UNBOUND


def _defaults(function: FunctionType) -> Iterator[tuple[str, Any]]:
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    positional = zip(reversed(names), reversed(function.__defaults__ or ()))
    for name, value in (*positional, *(function.__kwdefaults__ or {}).items()):
        yield f"default {name}", value


def _global(function: FunctionType, name: str) -> Any:
    return function.__globals__.get(name, vars(builtins).get(name, UNBOUND))


def _follow(chain: Chain, value: Any) -> tuple[str, Any]:
    """Follow attributes for as long as they are a module's."""
    length = 1
    while length < len(chain) and isinstance(value, ModuleType):
        value = attribute(value, chain[length])
        length += 1
    return ".".join(chain[:length]), value


def _imported(name: str, function: FunctionType) -> Iterator[tuple[str, Any]]:
    """What an import statement inside the function may mean, whether it is absolute or relative."""
    package = function.__globals__.get("__package__") or ""
    parents = [package.rsplit(".", up)[0] for up in range(package.count(".") + 1)] if package else []
    for candidate in [name, *(f"{parent}.{name}".rstrip(".") for parent in parents)]:
        found: list[tuple[str, Any]] = []
        # Most candidates do not exist. An installed package's optional parts may fail in other ways too.
        with catching(Exception if is_installed(function.__code__.co_filename) else ImportError):
            found = _import(candidate, function, package.partition(".")[0])
        yield from found


def _import(name: str, function: FunctionType, own_package: str) -> list[tuple[str, Any]]:
    """Another installed package counts by its release, since importing it could be slow. Other code is imported."""
    top = name.partition(".")[0]
    # A module that was made in memory has no origin to look up, and is the program's own.
    is_in_memory = top in sys.modules and getattr(sys.modules[top], "__spec__", None) is None
    if top != own_package and not is_in_memory:
        spec = importlib.util.find_spec(top)
        if spec is not None and is_installed(spec.origin) and not is_toolchain(top):
            return [(f"version {top}", installed_release(str(spec.origin), name))]
        if spec is None or is_installed(spec.origin) or not _is_local(spec.origin):
            return []
    module, words = importlib.import_module(name), summarise(function.__code__).words
    for word in words if hasattr(module, "__path__") else ():
        if word.isidentifier() and word[0] != "_" and word in function.__code__.co_names:
            with catching(ImportError):
                __import__(name, fromlist=[word])
    return [] if is_toolchain(module.__name__) else list(_attributes(module, words))


def _is_local(origin: str | None) -> bool:
    return origin not in ("built-in", "frozen") and not (origin or "").startswith(os.path.dirname(os.__file__))


def _attributes(module: ModuleType, words: set[str]) -> Iterator[tuple[str, Any]]:
    for word in sorted((words | {"__getattr__"}) & vars(module).keys()):
        value = vars(module)[word]
        if isinstance(value, ModuleType) and value.__name__.startswith(f"{module.__name__}."):
            yield from _attributes(value, words)
        elif word == "__getattr__" or not word.startswith("__"):
            yield f"attribute {module_name(module.__name__)}.{word}", value
