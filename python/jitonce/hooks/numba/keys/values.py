"""Describes any value for the graph. A value that is not understood raises Uncachable, and is never left out.

How much of a value matters depends on who reads it, so an edge of the graph names one of these functions:

- `constant`: Numba freezes the value into machine code. It never calls a class's methods, for instance.
- `held`: the value is inside a constant object or a type, where an extension may read all of its data.
- `python`: code that runs during the compile, such as an intrinsic, can reach the value, so all of it matters.
- `body` and `unit`: Numba compiles the function.
- `live`: nothing of it matters, but an entry may refer to it.
"""

from __future__ import annotations

import enum
import functools
import inspect
import struct
import sys
import zlib
from collections.abc import Callable, Iterable
from hashlib import sha256
from types import BuiltinFunctionType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np
from numba.core import types
from numba.core.ccallback import CFunc
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from numba.core.registry import cpu_target
from numba.core.typing.typeof import typeof_impl
from numba.np.ufunc.dufunc import DUFunc
from numba.np.ufunc.gufunc import GUFunc
from numba.np.ufunc.ufuncbuilder import UFuncDispatcher
from numba.stencils.stencil import StencilFunc

from ...client import Uncachable
from . import contents, outside, pointers
from .bytecode import lines, summarise
from .extensions import index
from .frozen import Live, ModuleInVariable, frozen_references, spell_out_modules
from .graph import MAX_NODES, Edge, Node, edge_id
from .names import (
    ADDRESS,
    goes_by_name,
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

KERNELS = (Dispatcher, DUFunc, GUFunc, CFunc, StencilFunc, _Intrinsic)

_LARGEST_HASHED_ARRAY = 2**25  # bytes; hashing a larger one could take longer than the compile
_IMMUTABLE = (int, float, complex, str, bytes, tuple, type, type(None), enum.Enum, np.generic, np.dtype, types.Type)
_METHODS = (FunctionType, property, classmethod, staticmethod, functools.cached_property)

_parallel_options: dict[int, tuple[dict[str, Any], dict[str, Any]]] = {}


def constant(value: Any) -> Node:
    return _describe(value, constant)


def held(value: Any) -> Node:
    return _describe(value, held)


def python(value: Any) -> Node:
    node = _describe(value, python)
    is_jitclass = isinstance(value, type) and isinstance(vars(value).get("class_type"), types.ClassType)
    if is_jitclass or issubclass(type(value), (*KERNELS, types.ClassType, types.ClassInstanceType)):
        return node._replace(edges=[*node.edges, *_arrays_read_in_place(node)])
    return node


def live(_: Any) -> Node:
    return Node("live")


def body(function: FunctionType) -> Node:
    """A function that Numba compiles."""
    items = [*frozen_references(function).items(), *_parameters(function, None)]
    return _named(summarise(function.__code__).digest, items, constant)._replace(code=_code_hash(function))


def unit(compiler: Any) -> Node:
    """A function with its options: a Dispatcher, a UFuncDispatcher, or the compiler of a cfunc."""
    function, options = compiler.py_func, as_given(compiler.targetoptions)
    label = summarise(function.__code__).digest
    if options.get("debug"):
        label += f" {function.__code__.co_filename} {lines(function.__code__)}"
    items = [*frozen_references(function, object_mode=is_object_mode(options)).items()]
    items += _parameters(function, getattr(getattr(compiler, "_compiler", compiler), "pysig", None))
    items += [(f"option {name}", options[name]) for name in sorted(options)]
    items += [(f"local {name}", numba_type) for name, numba_type in declared_locals(compiler.locals).items()]
    return _named(label, items, constant, [(python, pipeline_of(compiler))])._replace(code=_code_hash(function))


def as_given(options: dict[str, Any]) -> dict[str, Any]:
    """Numba empties the dict in parallel={...} when it first reads it."""
    parallel = options.get("parallel")
    if type(parallel) is not dict:
        return options
    if parallel:
        _parallel_options[id(parallel)] = parallel, dict(parallel)
    return {**options, "parallel": _parallel_options.get(id(parallel), (parallel, parallel))[1]}


def declared_locals(table: dict[str, Any]) -> dict[str, Any]:
    """A compile adds each variable's SSA names, such as "total.1", to the program's own locals={...}."""
    return {name: kind for name, kind in table.items() if "." not in name or table.get(name.split(".")[0]) != kind}


def is_object_mode(options: dict[str, Any]) -> bool:
    """A function that is inlined takes on its caller's mode."""
    return bool(options.get("forceobj")) and options.get("inline", "never") == "never"


def pipeline_of(compiler: Any) -> Any:
    return getattr(getattr(compiler, "_compiler", compiler), "pipeline_class", None)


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


def part_name(reference: str, value: Any) -> str:
    """What a key calls one of a function's references."""
    is_callee = reference.startswith(("global", "attribute")) and (
        isinstance(value, KERNELS) or index.is_jitable(value)
    )
    return f"callee {reference.partition(' ')[2]}" if is_callee else reference


def is_generated(function: FunctionType) -> bool:
    """Whether a program made its source with `exec` or `eval`. A notebook's cell or `python -c` is written by hand."""
    is_main = function.__globals__ is vars(sys.modules["__main__"])
    is_interactive = is_main and function.__globals__.get("__file__", "<stdin>") == "<stdin>"
    return function.__code__.co_filename.startswith("<") and not is_interactive


def _parameters(function: FunctionType, signature: inspect.Signature | None) -> list[tuple[str, Any]]:
    """Numba binds a call's arguments by a signature that may be older than __defaults__, or a wrapped function's."""
    if signature is None and vars(function).keys() & {"__wrapped__", "__signature__"}:
        signature = inspect.signature(function)
    parameters = signature.parameters.values() if signature else ()
    return [
        (f"required {each.name} {each.kind}", None)
        if each.default is each.empty
        else (f"optional {each.name}", each.default)
        for each in parameters
    ]


def _code_hash(function: FunctionType) -> int:
    """Generated source often has the program's data written into it, so there the constants do not count as code."""
    code = function.__code__
    if is_generated(function):
        return zlib.crc32(code.co_code + ascii((code.co_names, code.co_varnames)).encode())
    return zlib.crc32(summarise(code).digest.encode())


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
    if kind in (tuple, list, dict, MappingProxyType, set, frozenset) and not contents.is_interpreter_state(value):
        return _container(value, how)
    if kind is Live:
        return Node("uses", [(live, value.value)])
    if kind is ModuleInVariable:
        return Node(f"module {module_name(value.module.__name__)}", [(live, value.module)])
    if isinstance(value, types.Type):
        return _type(value)
    if isinstance(value, ModuleType):
        return _module(value, how)
    if kind is FunctionType:
        return _function(value, how)
    if isinstance(value, type):
        return _class(value, how)
    if isinstance(value, (np.ndarray, np.generic)) and not value.dtype.hasobject:
        return _array(value, how)
    if how is constant and kind.__module__ == "cffi.api" and kind.__name__ == "FFI":
        return Node("ffi")  # compiled code can only call its from_buffer
    if kind is CodeType:
        return Node(summarise(value).digest)
    return _object(value, how)


def _container(value: Any, how: Describe) -> Node:
    name = type(value).__name__
    if len(value) > MAX_NODES:
        raise Uncachable(f"it refers to a {name} of {len(value)} items, which is too much to fingerprint")
    if isinstance(value, (set, frozenset)):
        return Node(name, [(how, item) for item in value], ordered=False)
    items = value if isinstance(value, (tuple, list)) else [item for pair in list(value.items()) for item in pair]
    return _named(name, (("", item) for item in items), how)


def _type(numba_type: Any) -> Node:
    kind = type(numba_type)
    label = ADDRESS.sub("", numba_type.name).replace("__mp_main__", "__main__")
    return _named(label, contents.of_type(numba_type), constant if kind._is_internal else held, [(python, kind)])


def _object(value: Any, how: Describe) -> Node:
    kind = type(value)
    typing = contents.typing_of(value)
    extensions = [(python, extension) for extension in (*index.attached(value), *typing)]
    # An extension lowers a constant of the program's own class, and may call its methods to do so.
    is_extended = typing or hasattr(kind, "_numba_type_")
    inside = held if how is constant and (is_extended or not isinstance(value, tuple)) else how
    items = contents.of_object(value, with_caches=how is python)
    if pointers.has_wrapper(value):
        items += [("function", pointers.function_name(value)), ("signature", value.signature())]
    return _named("object", items, inside, [(python if is_extended else how, kind), *extensions])


def _array(array: Any, how: Describe) -> Node:
    label = f"{name_of(type(array))} {array.dtype!r} {array.shape} {array.strides}"
    is_ordinary = is_toolchain(type(array).__module__)  # such as a memmap, of which Numba reads the data
    # It takes its number however it is reached. An overload's implementation may have it as a constant, but only a
    # process that compiles would see that, and would then give other numbers to later arrays.
    numbered = pointers.is_read_in_place(array) and pointers.numbered(f"{label} {array.flags.writeable}", array)
    if numbered and how is constant and (is_ordinary or not contents.typing_of(array)):
        label = f"{numbered} {array.flags.aligned}"
    else:
        if array.nbytes > _LARGEST_HASHED_ARRAY:
            raise Uncachable(f"it refers to an array of {array.nbytes} bytes, which is too much to fingerprint")
        label += hash_of_fields(np.asarray(array))
    if how is not python and is_ordinary:
        return Node(label)
    typing = [(python, extension) for extension in contents.typing_of(array)]
    return _named(label, sorted(getattr(array, "__dict__", {}).items()), how, typing)


def hash_of_fields(array: Any) -> str:
    """The padding between the fields of a record is never initialised, so it is left out."""
    if array.dtype.names is None:
        return sha256(array.tobytes()).hexdigest()
    return " ".join(hash_of_fields(array[name]) for name in array.dtype.names)


def _module(module: ModuleType, how: Describe) -> Node:
    """A module of which any attribute may be read: it is an argument, an item, or within reach of Python code."""
    name = module_name(module.__name__)
    if how is python and (is_toolchain(name) or is_installed(vars(module).get("__file__"))):
        return Node(f"module {name} {package_version(name)}")
    if is_toolchain(name):  # its version stands for all but the data that a program may have put there
        data = [item for item in vars(module).items() if isinstance(item[1], (int, float, np.ndarray))]
        return _named(f"module {name}", sorted(data), how)
    members = sorted(item for item in vars(module).items() if item[0][:2] != "__")
    if how is not python:
        members = [(word, value) for word, value in members if _is_usable(value, module)]
    computed = [(python, vars(module).get("__getattr__")), (python, type(module))]
    return _named(f"module {name}", members, how, computed)


def _is_usable(value: Any, module: ModuleType) -> bool:
    """Whether compiled code could make use of this member of a module."""
    if isinstance(value, ModuleType):
        same_package = value.__name__.partition(".")[0] == module.__name__.partition(".")[0]
        return same_package or not is_installed(vars(value).get("__file__"))
    if isinstance(value, (*_IMMUTABLE, *KERNELS, np.ndarray, np.ufunc, BuiltinFunctionType)) or index.extends(value):
        return True
    if isinstance(value, FunctionType):
        return is_toolchain_function(value)
    return hasattr(type(value), "_numba_type_") or typeof_impl.dispatch(type(value)) is not typeof_impl.dispatch(object)


def _kernel(kernel: Any) -> Node:
    if isinstance(kernel, (Dispatcher, UFuncDispatcher)):
        fixed = [] if getattr(kernel, "_can_compile", True) else kernel.nopython_signatures
        declared = [("", numba_type) for signature in fixed for numba_type in (signature.return_type, *signature.args)]
        return _named(f"jit {len(fixed)}", declared, constant, [(unit, kernel), (python, type(kernel))])
    if isinstance(kernel, _Intrinsic):
        edges = [(python, kernel._defn), (python, kernel._ctor_kwargs)]
        return Node(f"intrinsic {kernel._prefer_literal}", edges)
    if isinstance(kernel, CFunc):
        label = pointers.numbered(f"cfunc {name_of(kernel._pyfunc)} {_code_hash(kernel._pyfunc)}", kernel)
        return Node(label, [(unit, kernel._compiler), (constant, kernel._sig)])
    if isinstance(kernel, StencilFunc):
        function = kernel.kernel_ir.func_id.func
        frozen = spell_out_modules(function, contents.globals_of_stencil(kernel))
        items = [("mode", kernel.mode), ("options", kernel.options), *frozen.items()]
        return _named(f"stencil {summarise(function.__code__).digest}", items, constant, [(body, function)])
    builder = getattr(kernel, "gufunc_builder", None)
    dispatcher = dispatcher_of(kernel)
    loops = list(dispatcher.overloads) if kernel._frozen else None
    layout = (builder.signature, builder.targetoptions, builder.writable_args) if builder else None
    identity = kernel.ufunc.identity, getattr(kernel, "reorderable", None)
    return Node("ufunc", [(constant, dispatcher), (constant, (loops, layout, identity))])


def _arrays_read_in_place(kernel: Node) -> list[Edge]:
    """Python code may call a kernel during the compile and freeze the result, so the contents of these count too."""
    reached = [edge for edge in kernel.edges if edge[0] is not python]
    seen = set(map(edge_id, reached))
    for how, value in reached:
        if len(reached) > MAX_NODES:
            raise Uncachable("it refers to too much data to fingerprint")
        for edge in how(value).edges:
            if edge[0] is not python and edge_id(edge) not in seen:
                seen.add(edge_id(edge))
                reached.append(edge)
    return [(held, value) for how, value in reached if how is constant and pointers.is_read_in_place(value)]


def dispatcher_of(kernel: Any) -> Any:
    """The object that compiles for a jitted function, a ufunc or a gufunc."""
    if isinstance(kernel, Dispatcher):
        return kernel
    return kernel.gufunc_builder.nb_func if isinstance(kernel, GUFunc) else kernel._dispatcher


def _function(function: FunctionType, how: Describe) -> Node:
    attached: list[Edge] = [(python, extension) for extension in index.attached(function)]
    if is_toolchain_function(function):
        if is_toolchain(function.__module__) and is_importable(function):
            return Node(name_of(function))
        return _named(summarise(function.__code__).digest, captured(function), python, attached)
    if index.is_jitable(function):
        # Python code may also call it, and then reads more than Numba would freeze.
        called = [(_as_python, function)] if how is python else []
        return Node("jitable", [(body, function), (constant, index.jitable_options(function)), *attached, *called])
    if how is python:
        return Node("function", [(_as_python, function), *attached])
    if index.extends(function):  # Numba never looks at the body of an overloaded function
        return Node(name_of(function), attached)
    if cpu_target.typing_context._lookup_global(function) is not None:
        raise Uncachable(f"{name_of(function)} was given its Numba type in a way that jitonce does not follow")
    return Node(name_of(function), [(body, function), *((python, typing) for typing in contents.typing_of(function))])


def _as_python(function: FunctionType) -> Node:
    found = outside.settle(function, references(function))
    state = [(f".{name}", value) for name, value in sorted(vars(function).items())]
    node = _named(summarise(function.__code__).digest, [*found.items(), *state], python)
    return node._replace(code=_code_hash(function))


def _class(cls: type, how: Describe) -> Node:
    if isinstance(class_type := vars(cls).get("class_type"), types.ClassType):
        return Node("jitclass", [(constant, class_type)])
    if is_toolchain(cls.__module__) and (is_importable(cls) or not cls.__flags__ & contents.HEAP_TYPE):
        return Node(name_of(cls))
    if issubclass(cls, types.Type):
        how = python
    label = f"class {name_of(cls)} {goes_by_name(cls)}"
    members = contents.of_class(cls)
    if _is_library_class(cls):
        members = [(name, _code_of(value)) for name, value in members if _is_method(value) or name[0] != "_"]
        label += package_version(cls.__module__)
    elif how is not python:
        members = [(name, value) for name, value in members if not _is_method(value)]
    edges: list[Edge] = [(how, base) for base in cls.__bases__]
    edges += [(python, extension) for extension in (*index.attached(cls), *contents.representation_of(cls))]
    return _named(label, members, how, edges)


def _is_library_class(cls: type) -> bool:
    """An installed class that is no part of Numba's machinery.

    Its methods would lead to the whole of its package, so they count by their code and the package's version. Its
    private data is bookkeeping, such as a registry or a pid.
    """
    path = getattr(sys.modules.get(cls.__module__), "__dict__", {}).get("__file__")
    return is_installed(path) and not any(base.__module__.startswith("numba.") for base in cls.__mro__)


def _is_method(member: Any) -> bool:
    """Packages have their own kinds of property."""
    return isinstance(member, _METHODS) or (hasattr(type(member), "__get__") and hasattr(member, "fget"))


def _code_of(member: Any) -> Any:
    if not _is_method(member):
        return member
    function = getattr(member, "__func__", None) or getattr(member, "fget", None) or getattr(member, "func", member)
    return getattr(function, "__code__", None)
