"""Pickles that refer to the program's live objects instead of copying them.

Numba pickles into machine code the classes that it raises or returns, and each object-mode block with its closure.
Whatever has no importable name goes by value, together with all the data that it reaches. A process that loaded such
code would work on outdated copies. So machine code gets a random token in the place of each such object. The entry says
at which place in the key's graph each token's object is, and a process that loads binds the token to its own.
"""

from __future__ import annotations

import io
import os
import pickle
import re
import sys
from _ctypes import CFuncPtr
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from numba.core import serialize, types
from numba.core.dispatcher import LiftedCode
from numba.np.ufunc.ufuncbuilder import UFuncDispatcher

from ... import client
from ...barrier import Call, for_program
from ...client import Uncachable
from ..keys.contents import HEAP_TYPE, holds_objects, is_plain
from ..keys.names import ADDRESS, goes_by_name, is_toolchain, is_toolchain_function, name_of
from ..keys.values import KERNELS
from ..tracing import trace
from .places import Places

_TOKEN = re.compile(rb"jitonce:[0-9a-f]{32}")
_BUILTIN = {str, bytes, int, float, bool, type(None), tuple, list, dict}

_objects: dict[str, Any] = {}  # by token. Machine code is never unloaded, so these are never dropped.
_tokens: dict[int, str] = {}  # by the id of the object

# `foreign` is true while Numba compiles for a cache other than ours, whose entries cannot hold tokens.
destination = SimpleNamespace(foreign=False)


class Unstorable(Uncachable):
    """No process will ever be able to store a compile of this key."""


class Taken(Exception):
    """An entry's machine code cannot work on the objects of this kernel, though they have the right fingerprints.

    Either it has been bound to others in this process, or the objects are not the same ones in the same places.
    """


def resolve(token: str) -> Any:
    """Machine code calls this, by unpickling."""
    return _objects[token]


def is_usable() -> bool:
    """Whether machine code that is made or loaded now may hold tokens. numba.pycc may copy any into a file."""
    is_on = client.handles("numba") and client.setting("mode") != "nocache"
    return is_on and not destination.foreign and "numba.pycc" not in sys.modules


def dumps_for_machine_code(call: Call, value: Any) -> Any:
    """In the place of numba.core.serialize.dumps."""
    if not trace.stack:
        return call(value)
    for_program(_TokenPickler(output := io.BytesIO(), protocol=4).dump, value)
    if not tokens_in(output.getvalue()) or is_usable():
        return output.getvalue()
    trace.stack[-1].refuse("its machine code holds a copy of one of the program's objects")
    return call(value)


def tokens_in(code: bytes) -> dict[str, Any]:
    tokens = sorted({token.decode() for token in _TOKEN.findall(code)})
    return {token: _objects[token] for token in tokens if token in _objects}


def bound_to(token: str, default: Any = None) -> Any:
    return _objects.get(token, default)


def bind(token: str, value: Any) -> None:
    _objects.setdefault(token, value)


def must_be_live(value: Any) -> bool:
    """Whether pickle would copy it, and a copy would not do."""
    if isinstance(value, (*KERNELS, UFuncDispatcher, LiftedCode, types.ClassType, types.DeferredType)):
        return True
    if isinstance(value, types.Type):
        # A type that is told apart by its name cannot be copied if the name has the address of another in it.
        key = value.key if type(value.key) is tuple else (value.key,)
        return holds_objects(value) or (bool(ADDRESS.search(value.name)) and any(part is value.name for part in key))
    if isinstance(value, FunctionType):
        return not (goes_by_name(value) or is_toolchain_function(value))
    if isinstance(value, type):
        return bool(value.__flags__ & HEAP_TYPE) and not goes_by_name(value)
    return isinstance(value, ModuleType) and sys.modules.get(value.__name__) is not value


class _TokenPickler(serialize.NumbaPickler):
    def reducer_override(self, value: Any) -> Any:
        if not must_be_live(value):
            return super().reducer_override(value)
        if id(value) not in _tokens:
            token = f"jitonce:{os.urandom(16).hex()}"
            _objects[token] = value
            _tokens[id(value)] = token
        return resolve, (_tokens[id(value)],)


class References:
    """The live objects that one entry refers to. Its pickles give each by its number here."""

    def __init__(self, places: Places) -> None:
        self.places = places
        self.objects: list[Any] = []
        self._numbers: dict[int, int] = {}

    def number(self, value: Any) -> int:
        """From now on, pickles refer to this object, whatever its kind."""
        if id(value) not in self._numbers:
            if not self.places.of(value):
                raise Unstorable(f"it refers to {_describe(value)}, which another process would have no way to find")
            self._numbers[id(value)] = len(self.objects)
            self.objects.append(value)
        return self._numbers[id(value)]

    def dumps(self, value: Any) -> bytes:
        _ReferencePickler(output := io.BytesIO(), self).dump(value)
        return output.getvalue()

    def persistent_id(self, value: Any) -> int | None:
        kind = type(value)
        if kind in _BUILTIN and id(value) not in self._numbers:  # nearly all are, and the tests below are slow
            return None
        if id(value) in self._numbers or must_be_live(value):
            return self.number(value)
        if is_plain(value) or isinstance(value, (type, FunctionType, ModuleType)):
            return None
        if isinstance(value, types.Type):  # these can be copied, but the process's own may have state that a copy lacks
            is_special = not value.is_internal or isinstance(value, (types.Omitted, types.BaseFunction))
            return self.number(value) if is_special and self.places.of(value) else None
        if isinstance(value, (np.ndarray, CFuncPtr)) or not is_toolchain(kind.__module__):  # the program's data
            return self.number(value)
        return None


class _ReferencePickler(serialize.NumbaPickler):
    def __init__(self, output: io.BytesIO, references: References) -> None:
        super().__init__(output, protocol=4)
        self._references = references

    def persistent_id(self, value: Any) -> int | None:
        return self._references.persistent_id(value)


class _ReferenceUnpickler(pickle.Unpickler):
    def __init__(self, data: bytes, objects: list[Any]) -> None:
        super().__init__(io.BytesIO(data))
        self._objects = objects

    def persistent_load(self, number: Any) -> Any:
        return self._objects[number]


def loads(data: bytes, objects: list[Any]) -> Any:
    """The reverse of References.dumps."""
    return _ReferenceUnpickler(data, objects).load()


def _describe(value: Any) -> str:
    if isinstance(value, types.Type):
        return f"the type {ADDRESS.sub('', value.name)}"
    return name_of(value) if hasattr(value, "__name__") else f"a {name_of(type(value))}"
