"""Describes values as numba/keys/values.py does, except where the CUDA target treats them otherwise."""

from __future__ import annotations

import sys
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher

from ..client import Uncachable
from ..numba.keys import values
from ..numba.keys.frozen import ModuleInVariable
from ..numba.keys.graph import Edge, Node
from ..numba.keys.names import is_toolchain, is_toolchain_function, name_of
from .extensions import Extension, Extensions, is_intrinsic

# numba-cuda has classes of its own by these names. Their state is no input to a compile.
_SERVICES = {"BaseContext", "CUDATarget", "DataModelManager", "Registry"}
_LAUNCH = "numba.cuda.launchconfig"
# In bytes. Every compile takes fingerprints, cached or not, and a module within its reach may hold a whole data set.
_LARGEST_HASHED_ARRAY = 2**25


class Describer:
    """Stands in for each of the functions in values.py, so that the edges which they return lead back here."""

    def __init__(self, extensions: Extensions) -> None:
        self._extensions = extensions
        self._stand_ins: dict[values.Describe, values.Describe] = {}

    def edge(self, how: values.Describe, value: Any) -> Edge:
        if how not in self._stand_ins:
            self._stand_ins[how] = lambda value: self._describe(how, value)
        return self._stand_ins[how], value

    def _describe(self, how: values.Describe, value: Any) -> Node:
        if how in (values.constant, values.held, values.python):
            node = _for_the_gpu(how, value) or how(value)
            attached = [(extension, each) for each in self._extensions.attached(value)]
        else:
            node, attached = how(value), []
        return node._replace(edges=[self.edge(*edge) for edge in (*node.edges, *attached)])


def extension(registered: Extension) -> Node:
    return Node("extension", [(values.python, registered.code), (values.python, registered.details)])


def is_jitted(value: Any) -> bool:
    """A kernel may also call a function that was jitted for the CPU, which is then compiled again."""
    return issubclass(type(value), (Dispatcher, sys.modules["numba.cuda.dispatcher"].CUDADispatcher))


def _for_the_gpu(how: values.Describe, value: Any) -> Node | None:
    kind = type(value)
    if is_jitted(value):
        fixed = [] if value._can_compile else value.nopython_signatures
        declared = [(signature.return_type, *signature.args) for signature in fixed]
        return Node("jit", [(values.unit, value._compiler), (values.body, value.py_func), (values.constant, declared)])
    if is_intrinsic(value):
        return Node("intrinsic", [(values.python, (value._defn, value._ctor_kwargs, value._prefer_literal))])
    if issubclass(kind, np.ndarray) and not value.dtype.hasobject:
        if value.nbytes > _LARGEST_HASHED_ARRAY:
            raise Uncachable(f"it refers to an array of {value.nbytes} bytes, which is too much to fingerprint")
        # Whatever its size or layout, the array is copied into the kernel.
        label = f"{value.dtype!r} {value.shape} {value.strides} {values.hash_of_fields(np.asarray(value))}"
        return Node(label, [(values.python, kind), (values.held, getattr(value, "__dict__", None))])
    if kind is ModuleInVariable and not is_toolchain(value.module.__name__):
        return Node("module", [(values.python, value.module)])  # no trace says which attributes were read
    if _LAUNCH in (value.__name__ if kind is ModuleType else None, value.__module__ if kind is FunctionType else None):
        raise Uncachable("it may depend on how it is launched")
    if kind is FunctionType and how is not values.python and not is_toolchain_function(value):
        return Node(name_of(value), [(values.body, value)])
    if hasattr(kind, "__cuda_array_interface__") or "__cuda_array_interface__" in _attributes(value):
        raise Uncachable("it refers to an array on the GPU, whose address differs in every process")
    if any(base.__name__ in _SERVICES and is_toolchain(base.__module__) for base in kind.__mro__):
        return Node("service")
    return None


def _attributes(value: Any) -> Any:
    return vars(value) if type(value).__dictoffset__ and not issubclass(type(value), type) else ()
