"""Gives the helpers inside a loaded kernel the values that its compile would have frozen.

Numba compiles an overload, a `register_jitable` function or an intrinsic once for each signature, and later kernels
reuse that code. A load skips that compile. So if the program then rebinds a variable that such a helper reads, a later
kernel would get the new value, where without a cache it gets the old one.

So a load notes how the variables were bound. If one that a helper reads has changed by the next compile, the loaded
kernel is first compiled after all, with the old values put back for that time.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterable
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ...barrier import Call, catching, guard
from ..keys import values
from ..keys.frozen import ModuleInVariable
from ..keys.graph import Edge
from ..keys.names import is_installed, is_toolchain, is_toolchain_function
from ..keys.references import UNBOUND, reads
from ..keys.session import session

_LARGEST_COPIED_ARRAY = 2**16  # bytes; each load makes a copy, and each later request compares it


class Binding(NamedTuple):
    """A variable and a value of it. The owner is a namespace's dictionary, a closure's cell or a function."""

    owner: Any
    name: str
    value: Any

    def present(self) -> Binding:
        if isinstance(self.owner, dict):
            return self._replace(value=self.owner.get(self.name, UNBOUND))
        with catching(ValueError):  # an empty cell
            return self._replace(value=getattr(self.owner, self.name))
        return self._replace(value=UNBOUND)

    def has_changed(self) -> bool:
        now, text = self.present().value, values.plain_text(self.value)
        return now is not self.value and (text is None or text != values.plain_text(now))

    def bind(self) -> None:
        if not isinstance(self.owner, dict):
            delattr(self.owner, self.name) if self.value is UNBOUND else setattr(self.owner, self.name, self.value)
        elif self.value is UNBOUND:
            self.owner.pop(self.name, None)
        else:
            self.owner[self.name] = self.value


class _ArrayCopy(Binding):
    """Its value is a copy of the variable's array, which the program may change in place, or resize."""

    def has_changed(self) -> bool:
        now = self.present().value
        return type(now) is not np.ndarray or _contents(now) != _contents(self.value)


class _Load(NamedTuple):
    of_helpers: list[Binding]
    of_kernels: list[Binding]
    digests: list[tuple[Edge, str]]  # of the roots of its key
    functions: set[FunctionType]  # that those lead to


_libraries: weakref.WeakSet[Any] = weakref.WeakSet()  # each holds its own _Load, which leads back to it
_state = SimpleNamespace(catching_up=False)


def note(library: Any, roots: list[Edge]) -> None:
    """Remember the bindings under which a kernel was loaded. Its key covers all that `roots` lead to."""
    visited = session.graph.visited  # this is quicker to see than what the roots lead to
    if not _helpers(visited) and not _module_bindings(visited):
        return
    edges = session.graph.reach(roots)
    if of_helpers := [*_bindings(_helpers(edges)), *_module_bindings(edges)]:
        of_kernels = _bindings(value.py_func for how, value in edges if how is values.unit)
        copies: dict[int, Any] = {}
        of_helpers, of_kernels = ([_with_copy(each, copies) for each in group] for group in (of_helpers, of_kernels))
        digests = [(root, session.graph.digest(root)) for root in roots]
        library.load = _Load(of_helpers, of_kernels, digests, set(compiled_functions(edges)))
        _libraries.add(library)


def catch_up() -> None:
    """Call this under the compiler lock, before an outermost compile or load."""
    # Another thread would see the old values while they are back, which is worse than the difference that this mends.
    if _state.catching_up or threading.active_count() > 1:
        return
    # The compile of a kernel loads its callees, with the old values. Those are then outdated in their turn.
    while outdated := [each for each in _libraries if any(old.has_changed() for old in each.load.of_helpers)]:
        for library in outdated:
            _compile_as_at_load(library, library.load)
            _libraries.discard(library)


def _compile_with_old_values(call: Call, library: Any, load: _Load) -> None:
    call.replace(_state, "catching_up", True)
    for binding in (*load.of_helpers, *load.of_kernels):
        if binding.has_changed():
            call.defer(binding.present().bind)
            binding.bind()
    with catching(Exception):  # something else that it needs has gone; the program did not ask for this compile
        # If an input cannot be put back, the compile would freeze a mixture of old and new values.
        graph = session.look_again()
        is_equal = all(graph.digest(root) == digest for root, digest in load.digests)
        if is_equal and set(compiled_functions(graph.reach(root for root, _ in load.digests))) == load.functions:
            library.compiled  # noqa: B018 - this property compiles


def compiled_functions(edges: list[Edge]) -> list[FunctionType]:
    """Those of the program's."""
    functions = [
        value.py_func if how is values.unit else value for how, value in edges if how in (values.unit, values.body)
    ]
    return [function for function in functions if not is_toolchain_function(function)]


def _helpers(edges: list[Edge]) -> list[FunctionType]:
    return [value for how, value in edges if type(value) is FunctionType and how in (values.body, values.python)]


def _with_copy(binding: Binding, copies: dict[int, Any]) -> Binding:
    """`copies` has one for each array, by its id, since several variables may hold the same."""
    array = binding.value
    is_small = type(array) is np.ndarray and array.nbytes <= _LARGEST_COPIED_ARRAY
    if not is_small or not array.flags.forc or array.dtype.hasobject:  # Numba reads a strided one in place
        return binding
    if id(array) not in copies:
        # `array.copy()` would not do: a key has the strides, even those of an axis of length 1, which that changes.
        data = bytearray(array.tobytes("A"))
        copy = copies[id(array)] = np.ndarray(array.shape, array.dtype, data, 0, array.strides)
        copy.flags.writeable = array.flags.writeable
    return _ArrayCopy(binding.owner, binding.name, copies[id(array)])


def _contents(array: Any) -> tuple[Any, ...]:
    return array.dtype, array.shape, array.strides, array.flags.writeable, array.tobytes()


def _module_bindings(edges: list[Edge]) -> list[Binding]:
    """A helper may also read from a module that it gets as an argument, as Numba's own for `getattr` does."""
    found = []
    for _, value in edges:
        module = value.module if type(value) is ModuleInVariable else value
        if isinstance(module, ModuleType) and _is_the_programs(module):
            namespace = vars(module)
            names = value.words & namespace.keys() if module is not value else list(namespace)
            found += [Binding(namespace, name, namespace[name]) for name in names]
    return found


def _is_the_programs(module: ModuleType) -> bool:
    return not is_toolchain(module.__name__) and not is_installed(vars(module).get("__file__"))


def _bindings(functions: Iterable[FunctionType]) -> list[Binding]:
    """Of the program's own functions. An installed package has many helpers, and does not rebind what they read."""
    found = {}
    for function in functions:
        if not is_installed(function.__code__.co_filename) and not is_toolchain_function(function):
            with catching(ValueError):  # a cell of its closure is still empty
                items, attributes = reads(function)
                for owner, name, _ in (*items, *attributes):
                    holder = vars(owner) if isinstance(owner, ModuleType) else owner
                    found[id(holder), name] = Binding(holder, name, UNBOUND).present()
    return list(found.values())


_compile_as_at_load = guard("numba", lambda library, load: None, _compile_with_old_values)
