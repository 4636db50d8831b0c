"""Deals with code that runs during a compile, such as an intrinsic, and reads values that it does not name.

An installed package is trusted to read only what its version stands for. The program's own code is not.
"""

from __future__ import annotations

import builtins
import importlib
import json
import os
import pickle
import sys
from types import FunctionType
from typing import Any

import numpy as np

from ...client import Uncachable
from .bytecode import summarise
from .names import is_installed, name_of

_FILE_READERS = (np.load, np.loadtxt, np.genfromtxt, np.fromfile, json.load, pickle.load)
_NAME_LOOKUPS = (globals, eval, exec, __import__, importlib.import_module, sys._getframe)


def settle(function: FunctionType, references: dict[str, Any]) -> dict[str, Any]:
    """Return its references, with process-wide tables narrowed down. Raise if it reads what no key can hold."""
    values = list(references.values())
    strings = {value for value in (*function.__code__.co_consts, *values) if type(value) is str}
    words = summarise(function.__code__).words | strings
    narrowed: dict[int, Any] = {}
    if _any_of(values, (os.environ, os.getenv)):
        narrowed[id(os.environ)] = narrowed[id(os.getenv)] = _variables(words)
    if not is_installed(function.__code__.co_filename):
        computes_name = bool(narrowed) and not any(word.isupper() for word in words)
        if _any_of(values, (sys.modules,)):
            narrowed[id(sys.modules)] = [sys.modules[name] for name in sorted(strings & sys.modules.keys())]
            computes_name |= not narrowed[id(sys.modules)]
        opens = _any_of(values, (builtins.open,)) and words & {"read", "readline", "readlines"}
        for is_found, deed in (
            (opens or words & {"read_text", "read_bytes"} or _any_of(values, _FILE_READERS), "read a file"),
            (any(map(_is_random, values)), "draw random numbers"),
            (computes_name or _any_of(values, _NAME_LOOKUPS), "look up a name that it computes"),
        ):
            if is_found:
                raise Uncachable(f"{name_of(function)} may {deed} during the compile")
    return {name: narrowed.get(id(value), value) for name, value in references.items()}


def _variables(words: set[str]) -> list[tuple[str, str]]:
    """The whole environment differs from rank to rank, so take the variables whose names the code spells, or begins."""
    starts = tuple(word for word in words if word.isupper() and (len(word) > 2 or word.endswith("_")))
    ends = tuple(word for word in words if word.isupper() and word.startswith("_"))
    return sorted(
        item for item in os.environ.items() if item[0] in words or item[0].startswith(starts) or item[0].endswith(ends)
    )


def _any_of(values: list[Any], candidates: tuple[Any, ...]) -> bool:
    return not set(map(id, candidates)).isdisjoint(map(id, values))


def _is_random(value: Any) -> bool:
    if not callable(value):
        return False
    modules = (type(getattr(value, "__self__", None)).__module__, getattr(value, "__module__", None))
    return value is os.urandom or any(str(module).startswith(("random", "numpy.random")) for module in modules)
