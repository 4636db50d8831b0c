"""What types, classes and objects consist of, leaving out what differs between processes."""

from __future__ import annotations

import _thread
import contextlib
import copyreg
import ctypes
import enum
import functools
import logging
import os
import struct
import sys
import weakref
from _ctypes import CFuncPtr
from collections.abc import MappingView
from contextvars import ContextVar
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any

import numpy as np
from llvmlite import ir as llvm
from numba.core import base, datamodel, descriptors, imputils, ir, pythonapi, types, typing
from numba.core.typing import cffi_utils, templates
from numba.core.typing.typeof import typeof_impl

from ...barrier import catching
from ...client import Uncachable
from . import pointers
from .names import is_importable, is_toolchain, name_of, package_version

Items = list[tuple[str, Any]]

HEAP_TYPE = 1 << 9

_PLAIN = (str, bytes, int, float, complex, bool, range, CodeType, type(None), type(...))

# Attributes that Python or Numba fill in as they go.
_TYPE_CACHES = {"name", "_code", "_impl_keys", "_depth", "_literal_type_cache", "_value_key"}
_CLASS_CACHES = {
    *("__dict__", "__weakref__", "__module__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl"),
    *("__annotations__", "__annotate_func__", "__annotations_cache__", "__static_attributes__"),
    *("_impl_cache", "_compiled_overloads", "_inline_overloads", "_overload_cache", "_value2member_map_"),
    "_StructRefProxy__numba_ctor",
}
# Services, whose state is no input to a compile.
_SERVICES = (
    *(logging.Logger, _thread.LockType, type(_thread.RLock()), llvm.Context, GetSetDescriptorType),
    *(base.BaseContext, typing.BaseContext, descriptors.TargetDescriptor, datamodel.DataModelManager),
    *(imputils.Registry, templates.Registry, MemberDescriptorType),
)

deferred_types: weakref.WeakSet[Any] = weakref.WeakSet()  # that have been fingerprinted


def of_type(value: Any) -> Items:
    if isinstance(value, types.ClassType):
        return [(name, getattr(value, name)) for name in ("struct", "jit_methods", "jit_props", "jit_static_methods")]
    if isinstance(value, types.WeakType):
        return [("object", value._get_object())]
    if isinstance(value, types.ExternalFunctionPointer):
        return [(name, getattr(value, name)) for name in ("sig", "cconv", "get_pointer")]
    if isinstance(value, (types.BaseFunction, types.BoundFunction)) and not isinstance(value, types.ExternalFunction):
        return [("key", value.typing_key), ("this", getattr(value, "this", None))]
    if isinstance(value, types.DeferredType):
        deferred_types.add(value)
    return [item for item in state_of_type(value) if item[0] not in _TYPE_CACHES]


def state_of_type(value: Any) -> Items:
    """A type that keeps caches of its own says by __getstate__ which of its attributes define it."""
    state = value.__getstate__() if not value.is_internal and hasattr(value, "__getstate__") else None
    items = state.items() if isinstance(state, dict) else vars(value).items()
    return sorted(item for item in items if not _is_cached_property(type(value), item[0]))


def holds_objects(numba_type: Any) -> bool:
    """Whether a type of the program's own holds one of its objects, so that a copy of the type would not do."""
    return not numba_type.is_internal and not all(_is_data(value) for _, value in state_of_type(numba_type))


def _is_data(value: Any) -> bool:
    if isinstance(value, (tuple, list, set, frozenset, dict)):
        return all(map(_is_data, value.items() if isinstance(value, dict) else value))
    return isinstance(value, (types.Type, type, FunctionType, enum.Enum)) or is_plain(value)


def is_plain(value: Any) -> bool:
    """Whether it cannot change, and a copy of it does as well as the original."""
    if type(value) in (tuple, frozenset):
        return all(map(is_plain, value))
    return type(value) in _PLAIN or isinstance(value, (np.dtype, np.number, np.bool_))


def of_class(cls: type) -> Items:
    if issubclass(cls, enum.Enum):
        members = [(name, member.value) for name, member in cls.__members__.items()]
        return members + sorted(item for item in vars(cls).items() if callable(item[1]) and item[0][0] != "_")
    members = sorted(item for item in vars(cls).items() if item[0] not in _CLASS_CACHES)
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):  # Numba binds a call's arguments by the signature of __new__
        constructor = [("fields", cls._fields), ("defaults", getattr(cls.__new__, "__defaults__", None))]
        if "_fields" in vars(cls):
            return constructor
        return [*constructor, ("new", getattr(cls.__new__, "__code__", None)), *members]
    return members


def globals_of_stencil(stencil: Any) -> dict[str, Any]:
    """A stencil reads its globals and its closure when it is decorated, and keeps their values in its IR."""
    lines = [line for block in stencil.kernel_ir.blocks.values() for line in block.find_insts(ir.Assign)]
    return {line.value.name: line.value.value for line in lines if isinstance(line.value, (ir.Global, ir.FreeVar))}


def of_object(value: Any, *, with_caches: bool) -> Items:
    if isinstance(value, _SERVICES) or is_interpreter_state(value):
        return []
    if isinstance(value, (np.dtype, llvm.Type, llvm.Constant)):
        return [("text", repr(value) if isinstance(value, np.dtype) else str(value))]
    if isinstance(value, enum.Enum):
        return [("name", value.name), ("value", value.value)]
    if isinstance(value, templates.Signature):
        return [("returns", value.return_type), ("args", value.args), ("receiver", value.recvr)]
    if isinstance(value, (MethodType, classmethod, staticmethod)):
        owner = getattr(value, "__self__", None)
        return [("function", value.__func__), ("self", None if _is_random_generator(owner) else owner)]
    if isinstance(value, property):
        return [("get", value.fget), ("set", value.fset)]
    if isinstance(value, weakref.ref):
        return [("referent", value())]
    if pointers.is_cffi_function(value):
        return [("function", pointers.function_name(value)), ("types", cffi_utils.make_function_type(value).sig)]
    if isinstance(value, (CFuncPtr, ctypes.CDLL)) or type(value).__module__ == "_cffi_backend":
        return _of_foreign_function(value)
    if isinstance(value, functools._lru_cache_wrapper):
        return [("function", value.__wrapped__)]
    if isinstance(value, BuiltinFunctionType) and not isinstance(value.__self__, (ModuleType, type(None))):
        return [("name", value.__name__), ("self", None if _is_random_generator(value.__self__) else value.__self__)]
    if isinstance(value, np.ufunc) or (callable(value) and hasattr(value, "__name__") and _is_native(value)):
        return [("name", name_of(value)), ("version", package_version(getattr(value, "__module__", None)))]
    if isinstance(value, (weakref.WeakKeyDictionary, weakref.WeakValueDictionary, weakref.WeakSet)):
        return [("items", list(value if isinstance(value, weakref.WeakSet) else value.items()))]
    return _reduce(value, with_caches)


def is_interpreter_state(value: Any) -> bool:
    return any(value is state for state in (sys.modules, sys.path, sys.stdout, sys.stderr))


def typing_of(value: Any) -> list[Any]:
    """The extension that gives an object its Numba type."""
    function = typeof_impl.dispatch(type(value))
    return [] if is_toolchain(getattr(function, "__module__", None)) else [function]


def representation_of(cls: type) -> list[Any]:
    """The extensions that lay out a Numba type, and convert it to and from Python."""
    if not issubclass(cls, types.Type):
        return []
    converters = (pythonapi._boxers, pythonapi._unboxers, pythonapi._reflectors)
    return [datamodel.default_manager._handlers.get(cls), *(registry.functions.get(cls) for registry in converters)]


def _attributes(value: Any, *, with_caches: bool) -> Items:
    """A cached property keeps its value in an attribute that hides the property, so it may or may not be there yet."""
    items = sorted(vars(value).items())
    return items if with_caches else [item for item in items if not _is_cached_property(type(value), item[0])]


def _is_cached_property(cls: type, name: str) -> bool:
    member = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)
    return hasattr(type(member), "__get__") and not hasattr(type(member), "__set__") and not callable(member)


def _is_native(value: Any) -> bool:
    return not hasattr(value, "__dict__") or is_importable(value) or "cython" in type(value).__name__


def _is_random_generator(value: Any) -> bool:
    """To Numba, random.random is only a name: compiled code has a generator of its own."""
    return type(value).__module__.startswith(("random", "numpy.random"))


def _of_foreign_function(value: Any) -> Items:
    """Its address differs in every process, so it is not in the key. It is noted, in case an extension embeds it."""
    if isinstance(value, ctypes.CDLL):
        functions = [member for member in vars(value).values() if isinstance(member, CFuncPtr)]
        pointers.addresses.update([value._handle, *(pointers.function_address(each) or 0 for each in functions)])
        return [("library", os.path.basename(str(value._name)))]
    if isinstance(value, CFuncPtr):
        return [("function", pointers.function_name(value)), ("types", repr((value.restype, value.argtypes)))]
    text, _, address = repr(value).partition(" 0x")
    with contextlib.suppress(ValueError):
        pointers.addresses.add(int(address.rstrip(">"), 16))
    return [("text", text)]


def _reduce(value: Any, with_caches: bool) -> Items:
    """What pickle would save of it."""
    with catching(Exception) as caught:
        reducer = copyreg.dispatch_table.get(type(value))
        reduced: Any = reducer(value) if reducer else value.__reduce_ex__(4)
    if caught.error is not None:
        return _of_unpicklable(value, with_caches)
    if isinstance(reduced, str):
        return [("name", reduced)]
    build, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
    if isinstance(state, dict) and state.keys() == getattr(value, "__dict__", {}).keys():
        # Its attributes, and not what __getstate__ makes of them, are what other code reads.
        state = _attributes(value, with_caches=with_caches) if state else None
    fields = (name_of(build), arguments, state, list(items or ()), list(pairs or ()))
    return [("", field) for field in fields]


def _of_unpicklable(value: Any, with_caches: bool) -> Items:
    if isinstance(value, memoryview):
        return [("format", value.format), ("shape", value.shape), ("items", value.tobytes())]
    if isinstance(value, MappingView):
        return [("items", list(value))]  # type: ignore[call-overload]
    if isinstance(value, ContextVar):
        with catching(LookupError):
            return [("value", value.get())]
        return []
    if isinstance(value, struct.Struct):
        return [("format", value.format)]
    if isinstance(value, _thread._local) or all(_is_written_in_python(cls) for cls in type(value).__mro__[:-1]):
        slots = [(name, getattr(value, name, None)) for name in copyreg._slotnames(type(value))]  # type: ignore[attr-defined]
        return slots + (_attributes(value, with_caches=with_caches) if hasattr(value, "__dict__") else [])
    raise Uncachable(f"it refers to a {name_of(type(value))}, whose state jitonce cannot see")


def _is_written_in_python(cls: type) -> bool:
    """The instances of such a class have no state but their attributes."""
    return bool(cls.__flags__ & HEAP_TYPE) and not isinstance(vars(cls).get("__new__"), BuiltinFunctionType)
