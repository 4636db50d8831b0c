"""Describes any value for the graph.

A value matters in one of two ways. Numba freezes a `constant` into machine code. `python` code, such as an
intrinsic, runs during the compile, so everything that it can reach matters.
"""

from __future__ import annotations

import enum
import functools
import re
import struct
from collections.abc import Callable, Iterable
from hashlib import sha256
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np
from numba.core import types
from numba.core.ccallback import CFunc
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from numba.core.withcontexts import objmode_context
from numba.np.ufunc.dufunc import DUFunc
from numba.np.ufunc.gufunc import GUFunc
from numba.np.ufunc.ufuncbuilder import UFuncDispatcher
from numba.stencils.stencil import StencilFunc

from ..client import Uncachable
from . import contents
from .bytecode import lines, summarise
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
_TYPED = (int, float, complex, str, bytes, tuple, type, type(None), enum.Enum, np.generic, np.dtype, types.Type)
KERNELS = (Dispatcher, DUFunc, GUFunc, CFunc, StencilFunc, _Intrinsic)


def constant(value: Any) -> Node:
    return _describe(value, constant)


def python(value: Any) -> Node:
    return _describe(value, python)


def body(function: FunctionType) -> Node:
    """A function that Numba compiles."""
    return _named(summarise(function.__code__).digest, frozen_references(function).items(), constant)


def unit(compiler: Any) -> Node:
    """A function with its options: a Dispatcher, a UFuncDispatcher, or the compiler of a cfunc."""
    function = compiler.py_func
    place = f"{function.__code__.co_filename} {lines(function.__code__)}" if compiler.targetoptions.get("debug") else ""
    options = dict(sorted(compiler.targetoptions.items()))
    return Node(place, [(body, function), (constant, (options, compiler.locals)), (python, pipeline_of(compiler))])


def callee(dispatcher: Any) -> Node:
    """A Dispatcher or UFuncDispatcher that other code refers to."""
    fixed = [] if getattr(dispatcher, "_can_compile", True) else dispatcher.nopython_signatures
    return Node("callee", [(unit, dispatcher), (constant, fixed)])


def pipeline_of(compiler: Any) -> Any:
    return getattr(getattr(compiler, "_compiler", compiler), "pipeline_class", None)


def frozen_references(function: FunctionType, *, object_mode: bool = False) -> dict[str, Any]:
    if is_toolchain_function(function):
        return dict(captured(function))
    found = references(function)
    if object_mode or any(value is objmode_context for value in found.values()):
        if function.__module__ is None:
            raise Uncachable("it runs in object mode, where a stored kernel would use a copy of its globals")
        for name, value in found.items():
            if name.startswith("closure") and not isinstance(value, (*_TYPED, *KERNELS)) and not _is_shared(value):
                raise Uncachable(f"it runs in object mode, where a stored kernel would use a copy of its {name}")
            if not isinstance(value, (*_TYPED, *KERNELS, np.ndarray)) and not index.extends(value):
                found[name] = name_of(value)  # object mode looks it up at each call
    return found


def _is_shared(value: Any) -> bool:
    return isinstance(value, ModuleType) or value is objmode_context or is_importable(value) or index.extends(value)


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
    if isinstance(value, KERNELS):
        return _kernel(value)
    if kind is FunctionType:
        return _function(value, how)
    if isinstance(value, type):
        return _class(value, how)
    if isinstance(value, (np.ndarray, np.generic)) and not value.dtype.hasobject:
        return _array(value, how)
    if kind is CodeType:
        return Node(summarise(value).digest)
    extensions = [(python, extension) for extension in (*index.attached(value), *contents.typing_of(value))]
    return _named("object", contents.of_object(value, addresses=how is python), how, [(how, kind), *extensions])


def _array(array: Any, how: Describe) -> Node:
    label = f"{name_of(type(array))} {array.dtype!r} {array.shape} {array.strides}"
    if how is python or array.nbytes <= _LARGEST_FROZEN_ARRAY:
        label += sha256(np.asarray(array).tobytes()).hexdigest()
    return _named(label, sorted(getattr(array, "__dict__", {}).items()), how)


def _module(module: ModuleType, how: Describe) -> Node:
    """A module that is passed around, so that any of its attributes may be read."""
    name = module_name(module.__name__)
    if is_toolchain(name) or is_installed(vars(module).get("__file__")):
        return Node(f"module {name} {package_version(name)}")
    return _named(f"module {name}", sorted(item for item in vars(module).items() if item[0][:2] != "__"), how)


def _kernel(kernel: Any) -> Node:
    if isinstance(kernel, Dispatcher):
        return Node("jit", [(callee, kernel)])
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
    return Node("ufunc", [(callee, dispatcher), (constant, (loops, layout, identity))])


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
        code = (FunctionType, property, classmethod, staticmethod, functools.cached_property)
        members = [(name, value) for name, value in members if not isinstance(value, code)]
    edges: list[Edge] = [(how, base) for base in cls.__bases__]
    edges += [(python, extension) for extension in (*index.attached(cls), *contents.representation_of(cls))]
    return _named(f"class {name_of(cls)} {identity}", members, how, edges)
