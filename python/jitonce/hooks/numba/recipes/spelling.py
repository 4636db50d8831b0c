"""The text of a recipe: a pickle that copies none of the program's objects, and none of Numba's types.

Numba keeps one instance of each type. Were a type unpickled from its state, such as the fields that a named tuple had
before an edit, every later compile in the worker would get that outdated instance. So a type is spelled as a call of
its constructor, which today's classes answer.
"""

from __future__ import annotations

import binascii
import enum
import functools
import inspect
import io
import pickle
import sys
import zlib
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType
from typing import Any

import numpy as np
from numba.core import types
from numba.core.dispatcher import Dispatcher
from numba.np import numpy_support

from ..keys.names import is_importable, is_toolchain, module_name
from ..keys.values import dispatcher_of
from ..patching import births
from ..patching.births import Birth

_LONGEST = 16 << 10  # bytes, after compression
_BUILTIN = {str, bytes, int, float, bool, type(None), tuple, list, dict, set}
# Where the parameter of a type's constructor is kept under another name.
_ATTRIBUTES = {
    **{"cls": "instance_class", "fields": "_fields", "typ": "type", "value": "literal_value"},
    **{"itemty": "item_type", "keyty": "key_type", "valty": "value_type"},
}


class Unspellable(Exception):
    """No other process could make this value."""


def dumps(value: Any, modules: dict[str, None]) -> str:
    """This adds to `modules` those that the text refers to."""
    _Pickler(output := io.BytesIO(), modules).dump(value)
    if len(packed := zlib.compress(output.getvalue(), 1)) > _LONGEST:
        raise Unspellable
    return binascii.b2a_base64(packed, newline=False).decode()


def loads(text: str, find_kernel: Callable[[Birth], Any]) -> Any:
    return _Unpickler(zlib.decompress(binascii.a2b_base64(text)), find_kernel).load()


def birth_of(compiler: Any) -> Birth:
    """One that was made before the hooks, as Numba's own are, may still be found by its name."""
    if compiler in births.known:
        return births.known[compiler]
    module, name = str(compiler.py_func.__module__), compiler.py_func.__qualname__
    found = attribute(module, name)
    if (found is not compiler and not _compiles_by(found, compiler)) or is_main(module):
        raise Unspellable
    return Birth(module, name, -1)


def attribute(module: str, name: str) -> Any:
    """None if there is none. It runs none of the program's code."""
    found = sys.modules.get(module)
    for word in name.split("."):
        found = getattr(found, "__dict__", {}).get(word)
    return found


def need(module: str, modules: dict[str, None]) -> None:
    if is_main(module) or getattr(sys.modules.get(module), "__spec__", None) is None or " " in module:
        raise Unspellable
    modules[module] = None


def is_main(module: str) -> bool:
    return module_name(module).rpartition(".")[2] == "__main__"


def _compiles_by(kernel: Any, compiler: Any) -> bool:
    return (
        "_dispatcher" in dir(type(kernel)) + list(getattr(kernel, "__dict__", ())) and dispatcher_of(kernel) is compiler
    )


class _Pickler(pickle.Pickler):
    def __init__(self, output: io.BytesIO, modules: dict[str, None]) -> None:
        super().__init__(output, protocol=4)
        self._modules = modules

    def persistent_id(self, value: Any) -> Any:
        kind = type(value)
        if kind in _BUILTIN:
            return None
        if issubclass(kind, Dispatcher):
            need((birth := birth_of(value)).module, self._modules)
            return "kernel", tuple(birth)
        if id(value) in _named_types():
            return "type", _named_types()[id(value)]
        if kind is types.Record:
            return "record", value.dtype
        if kind is types.ClassInstanceType:
            constructor = value.jit_methods["__init__"].py_func
            name = constructor.__module__, constructor.__qualname__.rpartition(".")[0]
            if vars(attribute(*name) or object).get("class_type") is not value.class_type:
                raise Unspellable
            need(name[0], self._modules)
            return "instance", name
        return None

    def reducer_override(self, value: Any) -> Any:
        kind: Any = type(value)
        if issubclass(type(value), types.Type):
            return kind, tuple(_argument(value, name) for name in _parameters(kind))
        if issubclass(kind, (type, FunctionType, BuiltinFunctionType)):  # these go by name
            if not is_toolchain(value.__module__):
                need(value.__module__ if is_importable(value) else "", self._modules)
        elif issubclass(kind, np.ndarray) or not (is_toolchain(kind.__module__) or issubclass(kind, enum.Enum)):
            raise Unspellable
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, find_kernel: Callable[[Birth], Any]) -> None:
        super().__init__(io.BytesIO(data))
        self._find_kernel = find_kernel

    def persistent_load(self, reference: Any) -> Any:
        kind, name = reference
        if kind == "kernel":
            return self._find_kernel(Birth(*name))
        if kind == "instance":
            return attribute(*name).class_type.instance_type
        return getattr(types, name) if kind == "type" else numpy_support.from_dtype(name)


@functools.cache
def _named_types() -> dict[int, str]:
    """A name such as `float64` is the same on every machine and in every release, but one such as `intp` may not be."""
    named = [(name, value) for name, value in vars(types).items() if isinstance(value, types.Type)]
    return {id(value): name for name, value in sorted(named, key=lambda item: item[0] == item[1].name)}


@functools.lru_cache(maxsize=256)
def _parameters(kind: Any) -> list[str]:
    parameters = list(inspect.signature(kind.__init__).parameters.values())[1:]
    if any(each.kind is not each.POSITIONAL_OR_KEYWORD for each in parameters):
        raise Unspellable
    return [each.name for each in parameters]


def _argument(numba_type: Any, name: str) -> Any:
    if name == "readonly":
        return not numba_type.mutable
    for candidate in (name, _ATTRIBUTES.get(name, name)):
        if hasattr(numba_type, candidate):
            return getattr(numba_type, candidate)
    raise Unspellable
