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
from numba.np.ufunc.dufunc import DUFunc
from numba.np.ufunc.gufunc import GUFunc

from ..keys.names import attribute, is_importable, is_toolchain, module_name
from ..keys.values import dispatcher_of
from ..patching import births
from ..patching.births import Birth

NAMED_KERNELS = (Dispatcher, DUFunc, GUFunc)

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
    """One that was made before the hooks, or that another process has sent, may still be found by its name."""
    if compiler in births.known:
        return births.known[compiler]
    function = compiler.py_func
    module, name = str(function.__module__), function.__qualname__
    if module in sys.modules:
        kernel = attribute(module, name)
        is_named = (
            issubclass(type(kernel), NAMED_KERNELS) and dispatcher_of(kernel).py_func.__code__ == function.__code__
        )
    else:  # it has come by pickle, unless it is local or generated
        is_named = "<" not in name + function.__code__.co_filename
    if not is_named:
        raise Unspellable
    return Birth(module, name, -1)


def need(module: str, modules: dict[str, None]) -> None:
    words = module_name(module).split(".")
    is_made_by_hand = module in sys.modules and getattr(sys.modules[module], "__spec__", None) is None
    if words[-1] == "__main__" or is_made_by_hand or not all(word.replace("-", "").isidentifier() for word in words):
        raise Unspellable
    modules[str(module)] = None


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
            for method in value.jit_methods.values():  # the type knows its class's name, but not its module
                name = method.py_func.__module__, value.classname
                if getattr(attribute(*name), "__dict__", {}).get("class_type") is value.class_type:
                    need(name[0], self._modules)
                    return "instance", name
            raise Unspellable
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
    if not (names := [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]) and parameters:
        raise Unspellable
    return names


def _argument(numba_type: Any, name: str) -> Any:
    if name == "readonly":
        return not numba_type.mutable
    for candidate in (name, _ATTRIBUTES.get(name, name)):
        if hasattr(numba_type, candidate):
            return getattr(numba_type, candidate)
    raise Unspellable
