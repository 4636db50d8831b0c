"""Describes any value for the graph.

A value matters in one of two ways. Numba freezes a `constant` into machine code. `python` code, such as an
intrinsic, runs during the compile, so everything that it can reach matters.
"""

from __future__ import annotations

import enum
import functools
import re
import struct
import sys
from collections.abc import Callable, Iterable
from hashlib import sha256
from types import BuiltinFunctionType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np
from numba.core import types
from numba.core.ccallback import CFunc
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from numba.core.typing.typeof import typeof_impl
from numba.core.withcontexts import objmode_context, parallel_chunksize
from numba.np.ufunc.dufunc import DUFunc
from numba.np.ufunc.gufunc import GUFunc
from numba.np.ufunc.ufuncbuilder import UFuncDispatcher
from numba.stencils.stencil import StencilFunc

from . import contents
from .bytecode import globals_outside_with, lines, summarise
from .extensions import index
from .graph import Edge, Node
from .names import (
    is_importable,
    is_installed,
    is_toolchain,
    is_toolchain_function,
    module_name,
    name_of,
    package_version,
)
from .references import captured, references

Describe = Callable[[Any], Node]

_LARGEST_FROZEN_ARRAY = 10**6  # bytes; Numba compiles in the address of a larger one, which is never stored
_ADDRESS = re.compile(r"0x[0-9a-f]{6,}|#[0-9a-f]{8,}")
IMMUTABLE = (int, float, complex, str, bytes, tuple, type, type(None), enum.Enum, np.generic, np.dtype, types.Type)
_METHODS = (FunctionType, property, classmethod, staticmethod, functools.cached_property)
KERNELS = (Dispatcher, DUFunc, GUFunc, CFunc, StencilFunc, _Intrinsic)

_parallel_options: dict[int, tuple[dict[str, Any], dict[str, Any]]] = {}


def constant(value: Any) -> Node:
    return _describe(value, constant)


def python(value: Any) -> Node:
    return _describe(value, python)


def body(function: FunctionType) -> Node:
    """A function that Numba compiles."""
    return _named(summarise(function.__code__).digest, frozen_references(function).items(), constant)


def unit(compiler: Any) -> Node:
    """A function with its options: a Dispatcher, a UFuncDispatcher, or the compiler of a cfunc."""
    function, options = compiler.py_func, as_given(compiler.targetoptions)
    label = summarise(function.__code__).digest
    if options.get("debug"):
        label += f" {function.__code__.co_filename} {lines(function.__code__)}"
    items = [*frozen_references(function, object_mode=bool(options.get("forceobj"))).items()]
    items += [(f"option {name}", options[name]) for name in sorted(options)]
    items += [(f"local {name}", numba_type) for name, numba_type in compiler.locals.items()]
    return _named(label, items, constant, [(python, pipeline_of(compiler))])


def as_given(options: dict[str, Any]) -> dict[str, Any]:
    """Numba empties the dict in parallel={...} when it first reads it."""
    parallel = options.get("parallel")
    if type(parallel) is not dict:
        return options
    if parallel:
        _parallel_options[id(parallel)] = parallel, dict(parallel)
    return {**options, "parallel": _parallel_options.get(id(parallel), (parallel, parallel))[1]}


def pipeline_of(compiler: Any) -> Any:
    return getattr(getattr(compiler, "_compiler", compiler), "pipeline_class", None)


def frozen_references(function: FunctionType, *, object_mode: bool = False) -> dict[str, Any]:
    """Object mode looks globals up in the function's module at each call, so there only that module's name counts."""
    if is_toolchain_function(function):
        return dict(captured(function))
    found = references(function, global_chains=[] if object_mode else None)
    if object_mode or id(objmode_context) in map(id, found.values()):
        if not object_mode and id(parallel_chunksize) not in map(id, found.values()):
            found = references(function, global_chains=globals_outside_with(function.__code__))
        found["module"] = module_name(function.__module__)
    return found


def plain_text(value: Any) -> str | None:
    """The exact text of a simple value."""
    kind = type(value)
    if kind in (str, bytes, bool, type(None)):
        return repr(value)
    if kind is int:
        return repr(value) if value.bit_length() < 256 else hex(value)
    if kind is float:
        return repr(value) if value == value else f"nan {struct.pack('d', value).hex()}"
    return None


def _named(label: str, items: Iterable[tuple[str, Any]], how: Describe, more: Iterable[Edge] = ()) -> Node:
    """Simple values go into the label, which saves a node for each."""
    texts, edges = [label], list(more)
    for name, value in items:
        text = plain_text(value)
        texts.append(f"{name}={text or ''}")
        if text is None:
            edges.append((how, value))
    return Node("\n".join(texts), edges)


def _describe(value: Any, how: Describe) -> Node:
    kind = type(value)
    if issubclass(kind, (*KERNELS, UFuncDispatcher)):
        return _kernel(value)
    if (text := plain_text(value)) is not None:
        return Node(text)
    if kind in (tuple, list):
        return _named(kind.__name__, (("", item) for item in value), how)
    if kind in (dict, MappingProxyType) and not contents.is_interpreter_state(value):
        return _named("dict", (("", item) for pair in value.items() for item in pair), how)
    if kind in (set, frozenset):
        return Node(kind.__name__, [(how, item) for item in value], ordered=False)
    if isinstance(value, types.Type):
        label = _ADDRESS.sub("", value.name).replace("__mp_main__", "__main__")
        return _named(label, contents.of_type(value), constant, [(python, kind)])
    if isinstance(value, ModuleType):
        return _module(value, how)
    if kind is FunctionType:
        return _function(value, how)
    if isinstance(value, type):
        return _class(value, how)
    if isinstance(value, (np.ndarray, np.generic)) and not value.dtype.hasobject:
        return _array(value, how)
    if kind is CodeType:
        return Node(summarise(value).digest)
    extensions = [(python, extension) for extension in (*index.attached(value), *contents.typing_of(value))]
    return _named("object", contents.of_object(value), how, [(how, kind), *extensions])


def _array(array: Any, how: Describe) -> Node:
    label = f"{name_of(type(array))} {array.dtype!r} {array.shape} {array.strides}"
    if how is python or array.nbytes <= _LARGEST_FROZEN_ARRAY:
        label += sha256(np.asarray(array).tobytes()).hexdigest()
    return _named(label, sorted(getattr(array, "__dict__", {}).items()), how)


def _module(module: ModuleType, how: Describe) -> Node:
    """A module that is passed around, so that any of its attributes may be read."""
    name = module_name(module.__name__)
    if is_toolchain(name) or (how is python and is_installed(vars(module).get("__file__"))):
        return Node(f"module {name} {package_version(name)}")
    members = sorted(item for item in vars(module).items() if item[0][:2] != "__")
    if how is constant:
        members = [(word, value) for word, value in members if _is_usable(value, module)]
    return _named(f"module {name}", members, how)


def _is_usable(value: Any, module: ModuleType) -> bool:
    """Whether compiled code could make use of this member of a module."""
    if isinstance(value, ModuleType):
        same_package = value.__name__.partition(".")[0] == module.__name__.partition(".")[0]
        return same_package or not is_installed(vars(value).get("__file__"))
    if isinstance(value, (*IMMUTABLE, *KERNELS, np.ndarray, np.ufunc, BuiltinFunctionType)) or index.extends(value):
        return True
    if isinstance(value, FunctionType):
        return is_toolchain_function(value)
    return hasattr(type(value), "_numba_type_") or typeof_impl.dispatch(type(value)) is not typeof_impl.dispatch(object)


def _kernel(kernel: Any) -> Node:
    if isinstance(kernel, (Dispatcher, UFuncDispatcher)):
        fixed = [] if getattr(kernel, "_can_compile", True) else kernel.nopython_signatures
        declared = [("", numba_type) for signature in fixed for numba_type in (signature.return_type, *signature.args)]
        return _named(f"jit {len(fixed)}", declared, constant, [(unit, kernel)])
    if isinstance(kernel, _Intrinsic):
        edges = [(python, kernel._defn), (python, kernel._ctor_kwargs)]
        return Node(f"intrinsic {kernel._prefer_literal}", edges)
    if isinstance(kernel, CFunc):
        return Node("cfunc", [(unit, kernel._compiler), (constant, kernel._sig)])
    if isinstance(kernel, StencilFunc):
        return _named("stencil", contents.of_stencil(kernel), constant, [(body, kernel.kernel_ir.func_id.func)])
    builder = getattr(kernel, "gufunc_builder", None)
    dispatcher: UFuncDispatcher = builder.nb_func if builder else kernel._dispatcher
    loops = list(dispatcher.overloads) if kernel._frozen else None
    layout = (builder.signature, builder.targetoptions, builder.writable_args) if builder else None
    identity = kernel.ufunc.identity, getattr(kernel, "reorderable", None)
    return Node("ufunc", [(constant, dispatcher), (constant, (loops, layout, identity))])


def _function(function: FunctionType, how: Describe) -> Node:
    attached: list[Edge] = [(python, extension) for extension in index.attached(function)]
    if is_toolchain_function(function):
        if is_toolchain(function.__module__) and is_importable(function):
            return Node(name_of(function))
        return _named(summarise(function.__code__).digest, captured(function), python, attached)
    if index.is_jitable(function):
        return Node("jitable", [(body, function), (constant, index.jitable_options(function)), *attached])
    if how is python:
        state = [(f".{name}", value) for name, value in sorted(vars(function).items())]
        return _named(summarise(function.__code__).digest, [*references(function).items(), *state], python, attached)
    if index.extends(function):  # Numba never looks at the body of an overloaded function
        return Node(name_of(function), attached)
    return Node(name_of(function), [(body, function)])


def _class(cls: type, how: Describe) -> Node:
    if isinstance(class_type := vars(cls).get("class_type"), types.ClassType):
        return Node("jitclass", [(constant, class_type)])
    if is_toolchain(cls.__module__) and (is_importable(cls) or not cls.__flags__ & contents.HEAP_TYPE):
        return Node(name_of(cls))
    identity = contents.share_class(cls)
    if identity or issubclass(cls, types.Type):
        how = python
    members = contents.of_class(cls)
    if how is constant:
        members = [(name, value) for name, value in members if not isinstance(value, _METHODS)]
    elif _is_library_class(cls):
        members = [(name, _without_references(value)) for name, value in members if _is_telling(name, value)]
        identity += package_version(cls.__module__)
    edges: list[Edge] = [(how, base) for base in cls.__bases__]
    edges += [(python, extension) for extension in (*index.attached(cls), *contents.representation_of(cls))]
    return _named(f"class {name_of(cls)} {identity}", members, how, edges)


def _is_library_class(cls: type) -> bool:
    """An installed class that is no part of Numba's machinery. Its methods would lead to the whole of its package."""
    path = getattr(sys.modules.get(cls.__module__), "__dict__", {}).get("__file__")
    return is_installed(path) and not any(base.__module__.startswith("numba.") for base in cls.__mro__)


def _is_telling(name: str, member: Any) -> bool:
    """Private data in a class is bookkeeping, such as a registry or a pid."""
    return isinstance(member, _METHODS) or not name.startswith("_")


def _without_references(member: Any) -> Any:
    if not isinstance(member, _METHODS):
        return member
    function = getattr(member, "__func__", None) or getattr(member, "fget", None) or getattr(member, "func", member)
    return getattr(function, "__code__", None)
