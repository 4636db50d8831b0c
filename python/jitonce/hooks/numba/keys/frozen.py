"""Narrows a function's references to those that Numba freezes into its machine code."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from numba.core.withcontexts import objmode_context, parallel_chunksize

from .bytecode import outside_with, summarise
from .contents import is_plain
from .extensions import index
from .names import is_toolchain, is_toolchain_function, module_name
from .references import UNBOUND, attribute, captured, references

_GENERATOR = 0x20  # inspect.CO_GENERATOR


class Live:
    """An object that the machine code uses as it runs. Its contents are no input, but a loader must find it."""

    def __init__(self, value: Any) -> None:
        self.value = value


class ModuleInVariable:
    """A module that code passes around. The key has those of its attributes whose names are among `words`."""

    def __init__(self, module: ModuleType, words: set[str]) -> None:
        self.module, self.words = module, words


def frozen_references(function: FunctionType, *, object_mode: bool = False) -> dict[str, Any]:
    if is_toolchain_function(function):
        found = dict(captured(function))
    elif object_mode:
        found = {**references(function, ([], [])), **_of_object_mode(function)}
    else:
        found = references(function)
        identities = set(map(id, found.values()))
        if id(objmode_context) in identities:
            if id(parallel_chunksize) not in identities:  # so the body of every `with` runs in object mode
                found = references(function, outside_with(function.__code__))
            found = {**_of_object_mode(function), **found}
        found = spell_out_modules(function, found)
    if function.__code__.co_flags & _GENERATOR:  # the Numba type of a generator holds its function
        found["generator"] = Live(function)
    return found


def spell_out_modules(function: FunctionType, found: dict[str, Any]) -> dict[str, Any]:
    """Replace each module by the attributes that the function or its callees name.

    The bytecode does not say what is read from a module once it is in a variable. The whole module would do, but it may
    hold a start time, or compute its attributes. Tracing later checks that the compile read no other attribute.
    """
    modules = [(name, value) for name, value in found.items() if isinstance(value, ModuleType)]
    if modules:
        words = _vocabulary(function)
        for name, module in modules:
            found[name] = ModuleInVariable(module, words)
            found.update(_named_attributes(module, name.rpartition(" ")[2], words, {module}))
    return found


def _of_object_mode(function: FunctionType) -> dict[str, Any]:
    """Object mode looks globals up as it runs, in the module that __module__ names, and holds its closure's objects."""
    cells = captured(function, [chain[:1] for chain in summarise(function.__code__).cells])
    found = {name: value if is_plain(value) else Live(value) for name, value in cells}
    name = function.__module__
    return {**found, "module": f"{module_name(name)} {name in sys.modules}", "namespace": Live(function)}


def _vocabulary(function: FunctionType) -> set[str]:
    """Every name and string in the function and in the compiled functions that it leads to."""
    words: set[str] = set()
    functions = [function]
    for current in functions:
        words |= summarise(current.__code__).words
        for value in references(current).values():
            callee = value if index.is_jitable(value) else getattr(value, "__dict__", {}).get("py_func")
            if type(value) is str:
                words.add(value)
            elif type(callee) is FunctionType and callee not in functions:
                functions.append(callee)
    return {word for word in words if word.isidentifier()}


def _named_attributes(
    module: ModuleType, path: str, words: set[str], seen: set[ModuleType]
) -> Iterator[tuple[str, Any]]:
    for word in sorted(words):
        # NumPy's __getattr__ imports subpackages, and makes nothing that its version does not stand for.
        value = vars(module).get(word, UNBOUND) if is_toolchain(module.__name__) else attribute(module, word)
        if isinstance(value, ModuleType):
            yield f"attribute {path}.{word}", ModuleInVariable(value, words)
            if value not in seen:
                seen.add(value)
                yield from _named_attributes(value, f"{path}.{word}", words, seen)
        elif value is not UNBOUND:
            yield f"attribute {path}.{word}", value
