"""Points loaded machine code at this process's arrays, functions and objects.

Numba keeps each address that it compiles in in a variable of its own, which the optimiser cannot see through. An entry
says for each variable which objects in the key's graph had that address. A process that loads the entry writes the
address of its own such objects into the variable.

The variables are weak symbols. So a caller that links a callee's bitcode, old addresses included, uses the callee's
variables and not its own copies. For the same reason their names must be unique among all processes.
"""

from __future__ import annotations

import ctypes
import os
import sys
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from numba.core import types
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target

from ...client import Uncachable
from ..keys import pointers
from .live import Taken, Unstorable
from .places import Found, Places

PREFIX = "numba.dynamic.globals."  # Numba's own cache knows by this to leave the code alone
_UNIQUE = f"{PREFIX}jitonce."
_BOXING = "numba.experimental.jitclass.boxing"

_contents: dict[str, int] = {}  # of each variable in this process. Machine code is never unloaded.


class Source(NamedTuple):
    """An object that had a variable's address."""

    way: str  # a name in _WAYS
    digest: str
    places: list[int]


Table = dict[str, list[tuple[Any, ...]]]  # the Sources of each variable


class Binding:
    """Keeps the objects behind one variable alive, as the IR of a compiled function would. Libraries hold it."""

    def __init__(self, variable: str, sources: list[tuple[Source, Any]]) -> None:
        self.variable, self.sources = variable, sources

    def address(self) -> int | None:
        """None for the Python class of a jitclass's instances, until that has been made."""
        found = {_WAYS[source.way](value) for source, value in self.sources}
        if len(found) > 1:  # they were one object, or views of one array, where the entry was made
            raise Taken
        return found.pop()

    def check_twins(self) -> None:
        """Callees are told apart by digests. So if two objects have one, we cannot know which a callee has kept."""
        for source, value in self.sources:
            if _may_have_twins(source, value):
                first = _by_digest.setdefault((source.way, source.digest), self)
                if _contents.get(first.variable, first.address()) != self.address():
                    raise Uncachable("it holds the address of one of several equal objects")


_by_variable: weakref.WeakValueDictionary[str, Binding] = weakref.WeakValueDictionary()
_by_digest: weakref.WeakValueDictionary[tuple[str, str], Binding] = weakref.WeakValueDictionary()


def make_unique(library: Any) -> None:
    """Rename the variables that are left after optimisation. Numba has named each after its contents."""
    for position, name in enumerate(library._dynamic_globals):
        if not name.startswith(_UNIQUE):
            unique = _UNIQUE + os.urandom(16).hex()
            _contents[unique] = int(name[len(PREFIX) :].partition(".")[0], 16)
            library._final_module.get_global_variable(name).name = library._dynamic_globals[position] = unique


def are_bound(variables: Iterable[str]) -> bool:
    return all(variable in _contents for variable in variables)


def tabulate(variables: list[str], places: Places) -> tuple[Table, list[Binding]]:
    """Trace each address to the objects that have it."""
    if not variables:
        return {}, []
    wanted = set(map(_contents.get, variables)) - {None}
    owners: dict[int | None, list[tuple[Source, Any]]] = defaultdict(list)
    for place, (_, value) in enumerate(places.edges):
        for way, address_of in _WAYS.items():
            if (address := address_of(value)) in wanted:
                owners[address].append((Source(way, places.digest(place), [place]), value))
    bindings = [Binding(variable, owners[_contents.get(variable)]) for variable in variables]
    for binding in bindings:
        if not binding.sources:
            raise Unstorable("it holds an address that leads to none of the objects that it refers to")
        binding.check_twins()
    _check_no_twin_in_reach(bindings, places)
    return {binding.variable: [tuple(source) for source, _ in binding.sources] for binding in bindings}, bindings


def places_in(table: Table) -> list[int]:
    return [place for sources in table.values() for source in sources for place in Source(*source).places]


def find(table: Table, found: Found, *, as_earlier: bool) -> list[Binding]:
    """Raise unless all can be bound. `as_earlier` says that a loaded caller has bound them to objects of its time."""
    bindings = []
    for variable, stored in table.items():
        binding = _by_variable.get(variable) if as_earlier else None
        if binding is None:
            objects = [(source, found.at(source.places)) for source in map(Source._make, stored)]
            if not all(values for _, values in objects):
                raise Uncachable("it holds the address of an object that this process cannot find")
            binding = Binding(variable, [(source, value) for source, values in objects for value in values])
            if _contents.get(variable, address := binding.address()) != address:
                raise Taken
            binding.check_twins()
        bindings.append(binding)
    return bindings


def bind(bindings: list[Binding]) -> None:
    """Call this once the code is linked, and before anything runs it."""
    engine = cpu_target.target_context.codegen()._engine
    for binding in bindings:
        for source, value in binding.sources:
            if source.way == "box":  # this asks for the getters of its fields, as the compile did
                sys.modules[_BOXING]._specialize_box(_instance_type(value))
        address, variable = binding.address(), engine.get_global_value_address(binding.variable)
        if not address or not variable:
            raise Uncachable("it holds an address that this process cannot fill in")
        ctypes.c_void_p.from_address(variable).value = _contents[binding.variable] = address
        _by_variable.setdefault(binding.variable, binding)


def _may_have_twins(source: Source, value: Any) -> bool:
    """Equal functions and classes do the same. Equal data may be changed later, and then differ."""
    return source.way != "box" and not isinstance(value, Dispatcher)


def _check_no_twin_in_reach(bindings: list[Binding], places: Places) -> None:
    """The program may have swapped two equal objects since a callee was compiled with one of them."""
    wary = {
        source.digest: (source.way, binding.address())
        for binding in bindings
        for source, value in binding.sources
        if _may_have_twins(source, value)
    }
    for place, (_, value) in enumerate(places.edges if wary else ()):
        way, address = wary.get(places.digest(place), ("", None))
        if way and _WAYS[way](value) != address:
            raise Uncachable("it holds the address of one of several equal objects")


def _instance_type(value: Any) -> Any:
    return value.instance_type if isinstance(value, types.ClassType) else value


def _box_address(value: Any) -> int | None:
    """Of the class that Numba makes when it first compiles code that returns an instance of a jitclass."""
    if type(value) not in (types.ClassType, types.ClassInstanceType) or _BOXING not in sys.modules:
        return None
    box = sys.modules[_BOXING]._cache_specialized_box.get(_instance_type(value))
    return None if box is None else id(box)


# The ways in which an address can belong to an object.
_WAYS: dict[str, Callable[[Any], int | None]] = {
    "object": id,
    "data": pointers.data_address,
    "function": pointers.function_address,
    "box": _box_address,
}
