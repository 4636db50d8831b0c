"""What types, classes and objects consist of, leaving out what differs between processes."""

from __future__ import annotations

import _thread
import contextlib
import copyreg
import ctypes
import enum
import functools
import io
import logging
import os
import sys
import weakref
from _ctypes import CFuncPtr
from collections import Counter
from collections.abc import Callable, MappingView
from contextvars import ContextVar
from types import BuiltinFunctionType, FrameType, GetSetDescriptorType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np
from llvmlite import ir as llvm
from numba.cloudpickle import cloudpickle
from numba.core import base, datamodel, descriptors, imputils, ir, pythonapi, types, typing
from numba.core.typing import templates
from numba.core.typing.typeof import typeof_impl

from .graph import digest_of
from .names import is_importable, is_toolchain, module_name, name_of, package_version

Items = list[tuple[str, Any]]

HEAP_TYPE = 1 << 9

_TYPE_CACHES = {"name", "_code", "_impl_keys", "_depth", "_literal_type_cache", "_value_key"}
_CLASS_CACHES = {
    *("__dict__", "__weakref__", "__module__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl"),
    *("__annotations__", "__annotate_func__", "__annotations_cache__", "__static_attributes__"),
    *("_impl_cache", "_compiled_overloads", "_inline_overloads", "_overload_cache", "_value2member_map_"),
    "_StructRefProxy__numba_ctor",
}
# Services, whose state is no input to a compile.
_SERVICES = (
    *(logging.Logger, io.IOBase, _thread.LockType, type(_thread.RLock()), _thread._local, llvm.Context),
    *(weakref.WeakKeyDictionary, weakref.WeakValueDictionary, weakref.WeakSet, GetSetDescriptorType),
    *(base.BaseContext, typing.BaseContext, descriptors.TargetDescriptor, datamodel.DataModelManager),
    *(imputils.Registry, templates.Registry, MemberDescriptorType),
)

addresses: set[int] = set()  # of the foreign functions that have been fingerprinted
_class_ids: weakref.WeakKeyDictionary[type, str] = weakref.WeakKeyDictionary()
_namesakes: Counter[str] = Counter()


def of_type(value: Any) -> Items:
    if isinstance(value, types.ClassType):
        return [(name, getattr(value, name)) for name in ("struct", "jit_methods", "jit_props", "jit_static_methods")]
    if isinstance(value, types.WeakType):
        return [("object", value._get_object())]
    if isinstance(value, (types.BaseFunction, types.BoundFunction)) and not isinstance(value, types.ExternalFunction):
        return [("key", value.typing_key), ("this", getattr(value, "this", None))]
    return [item for item in _stable_attributes(value) if item[0] not in _TYPE_CACHES]


def of_class(cls: type) -> Items:
    if issubclass(cls, enum.Enum):
        members = [(name, member.value) for name, member in cls.__members__.items()]
        return members + sorted(item for item in vars(cls).items() if callable(item[1]) and item[0][0] != "_")
    if issubclass(cls, tuple) and "_fields" in vars(cls):
        return [("fields", vars(cls)["_fields"]), ("defaults", cls.__new__.__defaults__)]
    return sorted(item for item in vars(cls).items() if item[0] not in _CLASS_CACHES)


def of_stencil(stencil: Any) -> Items:
    """Its globals were read when it was decorated."""
    loads = loads_of(stencil.kernel_ir)
    return [("mode", stencil.mode), ("options", stencil.options), *((load.name, load.value) for load in loads)]


def loads_of(function_ir: Any) -> list[Any]:
    assignments = [line for block in function_ir.blocks.values() for line in block.find_insts(ir.Assign)]
    return [line.value for line in assignments if isinstance(line.value, (ir.Global, ir.FreeVar))]


def of_object(value: Any) -> Items:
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
        return [("function", value.__func__), ("self", None if _is_toolchain_object(owner) else owner)]
    if isinstance(value, property):
        return [("get", value.fget), ("set", value.fset)]
    if isinstance(value, weakref.ref):
        return [("referent", value())]
    if isinstance(value, (CFuncPtr, ctypes.CDLL)) or type(value).__module__ == "_cffi_backend":
        return _of_foreign_function(value)
    if isinstance(value, functools._lru_cache_wrapper):
        return [("function", value.__wrapped__)]
    if isinstance(value, BuiltinFunctionType) and not isinstance(value.__self__, (ModuleType, type(None))):
        return [("name", value.__name__), ("self", None if _is_toolchain_object(value.__self__) else value.__self__)]
    if isinstance(value, np.ufunc) or (callable(value) and hasattr(value, "__name__") and _is_native(value)):
        return [("name", name_of(value)), ("version", package_version(getattr(value, "__module__", None)))]
    return _reduce(value)


def is_interpreter_state(value: Any) -> bool:
    return value is sys.modules or value is sys.path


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


def share_class(cls: type) -> str:
    """Make another process's machine code mean this very class, if it has to carry the class by value.

    Numba pickles such a class under a random id. A loaded kernel would raise a copy of an exception class, which
    no `except` catches. Returns the id to use instead, which belongs in the key.
    """
    if cls not in _class_ids:
        if is_toolchain(cls.__module__) or (module_name(cls.__module__) != "__main__" and is_importable(cls)):
            return ""
        plain = [item for item in of_class(cls) if type(item[1]) in (int, float, str) or item[0] == "fields"]
        name = digest_of(name_of(cls), repr(plain))
        _namesakes[name] += 1
        _class_ids[cls] = cloudpickle._DYNAMIC_CLASS_TRACKER_BY_CLASS[cls] = f"{name}-{_namesakes[name]}"
        cloudpickle._DYNAMIC_CLASS_TRACKER_BY_ID[_class_ids[cls]] = cls
    return _class_ids[cls]


def _stable_attributes(value: Any) -> Items:
    cls = type(value)
    items = vars(value).items()
    return sorted(item for item in items if not isinstance(getattr(cls, item[0], None), functools.cached_property))


def _is_native(value: Any) -> bool:
    return not hasattr(value, "__dict__") or is_importable(value) or "cython" in type(value).__name__


def _is_toolchain_object(value: Any) -> bool:
    """Such as the generator behind random.random, whose state Numba does not use."""
    return type(value).__module__.startswith(("random", "numpy.random"))


def _of_foreign_function(value: Any) -> Items:
    """Its address differs in every process, so instead of joining the key it must stay out of stored code."""
    if isinstance(value, ctypes.CDLL):
        functions = [member for member in vars(value).values() if isinstance(member, CFuncPtr)]
        addresses.update([value._handle, *map(_address, functions)])
        return [("library", os.path.basename(str(value._name)))]
    if isinstance(value, CFuncPtr):
        addresses.add(_address(value))
        return [("name", getattr(value, "__name__", None)), ("types", repr((value.restype, value.argtypes)))]
    text, _, address = repr(value).partition(" 0x")
    with contextlib.suppress(ValueError):
        addresses.add(int(address.rstrip(">"), 16))
    return [("text", text)]


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _reduce(value: Any) -> Items:
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        reduced: Any = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:
        return _of_unpicklable(value)
    if isinstance(reduced, str):
        return [("name", reduced)]
    build, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
    if isinstance(state, dict) and state == getattr(value, "__dict__", None):
        state = _stable_attributes(value)
    fields = (name_of(build), arguments, state, list(items or ()), list(pairs or ()))
    return [("", field) for field in fields]


def _of_unpicklable(value: Any) -> Items:
    """All that Python can see of it."""
    if isinstance(value, (MappingView, memoryview)):
        return [("items", value.tobytes() if isinstance(value, memoryview) else list(value))]  # type: ignore[call-overload]
    if isinstance(value, ContextVar):
        return [("value", _or_none(value.get))]
    fields = {name: field for cls in type(value).__mro__[-2::-1] for name, field in vars(cls).items()}
    items = _stable_attributes(value) if hasattr(value, "__dict__") else []
    for name in sorted(name for name in fields if not name.startswith("__")):
        if isinstance(fields[name], (MemberDescriptorType, GetSetDescriptorType)):
            member = _or_none(functools.partial(getattr, value, name))
            items.append((name, None if isinstance(member, FrameType) else member))
    return items


def _or_none(read: Callable[[], Any]) -> Any:
    try:
        return read()
    except Exception:
        return None
