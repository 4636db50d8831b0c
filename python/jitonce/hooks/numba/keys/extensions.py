"""An index of what programs and packages have registered with Numba: overloads, typing and lowering."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from types import FunctionType
from typing import Any, NamedTuple

from numba.core import types
from numba.core.registry import cpu_target
from numba.core.typing import templates

from ...barrier import catching
from .names import is_importable, is_toolchain, is_toolchain_function, name_of

ATTRIBUTES = "attributes"  # the subject and topic of every attribute look-up


class Extension(NamedTuple):
    """One registration that a compile may consult, whatever its source says."""

    serial: int
    era: int  # Index.era when it was registered
    kind: str  # "call", "attribute" or "lower"
    topic: str  # names the questions that it may answer, alike in every process
    label: str  # for people
    subject: Any  # what this process asks about: a function, or one of Numba's lowering tables
    code: Any  # a template class, or a lowering function with its argument types


class Index:
    """Sorts the program's registrations by how a compile can come to use them.

    One on a function or a type with a name, such as `np.sum` or `Array.shape`, may serve any kernel, so it becomes an
    Extension, and tracing finds out which kernels use it. One on a nameless function can only serve code that refers to
    that function, so it is attached to it, and becomes a part of its fingerprint.
    """

    def __init__(self) -> None:
        self.era = 0  # counts outermost compiles
        self.failure = ""  # why the index is incomplete
        self.extensions: list[Extension] = []
        self.by_subject: dict[int, list[Extension]] = defaultdict(list)
        self.by_topic: dict[str, list[Extension]] = {}
        self._attached: dict[int, list[Any]] = defaultdict(list)
        self._jitable: dict[int, list[Any]] = defaultdict(list)
        self._extended: set[int] = set()
        self._owners: dict[str, Any] = {}
        self._methods: dict[int, str] = {}
        self._read: dict[int, int] = {}
        self._size = 0  # of all registries when they were last read

    def attached(self, value: Any) -> list[Any]:
        return self._attached.get(id(value), [])

    def extends(self, value: Any) -> bool:
        return id(value) in self._extended

    def is_jitable(self, function: Any) -> bool:
        return id(function) in self._jitable

    def jitable_options(self, function: Any) -> list[Any]:
        options = [(template._jit_options, template._inline._inline) for template in self._jitable[id(function)]]
        return [*options, id(function) in self.by_subject]

    def is_namesake(self, subject: Any) -> bool:
        """Whether its own extensions are in its fingerprint, while those under its name are another function's."""
        is_covered = id(subject) in self._attached or id(subject) in self._jitable
        return is_covered and id(subject) not in self.by_subject and name_of(subject) in self._owners

    def name(self, subject: Any) -> str:
        return self._methods.get(id(subject)) or name_of(subject)

    def update(self) -> None:
        """Read what has been registered since the last call. Numba's registries only grow."""
        registries = (*cpu_target.typing_context._registries, *cpu_target.target_context._registries)
        size = sum(len(each) for registry in registries for each in vars(registry).values() if type(each) is list)
        if size == self._size:
            return
        with catching(Exception) as caught:
            self._read_typing()
            self._read_lowering()
        self._size = size
        if caught.error is not None:
            self.failure = f"jitonce cannot follow one of the program's Numba extensions: {caught.error!r}"

    def _read_typing(self) -> None:
        for registry in list(cpu_target.typing_context._registries):
            for template in self._news(registry.attributes):
                self._add_attribute(template)
            for template in self._news(registry.functions):
                self._add_call(template)
            for value, numba_type in self._news(registry.globals):
                for template in getattr(numba_type, "templates", ()):
                    if "_overload_func" not in vars(template):  # those are in both lists
                        self._add_call(template)
                        self._attach_if_renamed(value, template)

    def _read_lowering(self) -> None:
        target = cpu_target.target_context
        for registry in list(target._registries):
            for function, key, formal in self._news(registry.functions):
                if function is not key and _lowers_foreign(function, key, *formal):  # an intrinsic is its own key
                    self._add(key, "lower", f"lower {name_of(key)}", target._defns[key], (function, formal))
            for verb, tables in (("getattr", target._getattrs), ("setattr", target._setattrs)):
                for function, name, formal in self._news(getattr(registry, f"{verb}s")):
                    if _lowers_foreign(function, *formal):
                        self._add("", "lower", f"lower {verb} {name}", tables[name], (function, formal))
            for verb, table in (("cast", target._casts), ("constant", target._get_constants)):
                for function, formal in self._news(getattr(registry, f"{verb}s")):
                    if _lowers_foreign(function, *formal):
                        self._add("", "lower", f"lower {verb}", table, (function, formal))

    def _news(self, registrations: list[Any]) -> Iterator[Any]:
        """Each counts as read only once it has been dealt with, so that an interruption loses none."""
        read, name = self._read, id(registrations)
        while (position := read.setdefault(name, 0)) < len(registrations):
            yield registrations[position]
            if read[name] == position:  # else a signal handler has compiled meanwhile, and read on
                read[name] = position + 1

    def _add_attribute(self, template: Any) -> None:
        if _is_foreign_template(template):
            owner = template.key if isinstance(template.key, type) else type(template.key)
            label = f"{owner.__name__}.{getattr(template, '_attr', '*')}"
            if hasattr(template, "_overload_func"):
                self._methods.setdefault(id(template._overload_func), label)
            self._append("attribute", ATTRIBUTES, f"overload {label}", ATTRIBUTES, template)

    def _add_call(self, template: Any) -> None:
        if not _is_foreign_template(template):
            return
        key, function = template.key, getattr(template, "_overload_func", None)
        if getattr(function, "__name__", "") == "ov_wrap" and is_toolchain_function(function):  # register_jitable
            self._jitable[id(key)].append(template)
            self._extended.add(id(key))
        else:
            self._add(key, "call", f"overload {self.name(key)}", key, template)

    def _attach_if_renamed(self, value: Any, template: Any) -> None:
        """Nothing else says which template a value stands for, when that has another key."""
        if value is not template.key and _is_foreign_template(template):
            self._extended.add(id(value))
            self._attached[id(value)].append(template)

    def _add(self, key: Any, kind: str, topic: str, subject: Any, code: Any) -> None:
        self._extended.update(() if isinstance(key, str) else (id(key),))
        if self._has_name(key):
            self._append(kind, topic, topic, subject, code)
        else:
            self._attached[id(key)].append(code)

    def _append(self, kind: str, topic: str, label: str, subject: Any, code: Any) -> None:
        extension = Extension(len(self.extensions), self.era, kind, topic, label, subject, code)
        self.extensions.append(extension)
        self.by_subject[id(subject)].append(extension)
        self.by_topic.setdefault(topic, []).append(extension)

    def _has_name(self, key: Any) -> bool:
        if id(key) in self._methods or not isinstance(key, (FunctionType, type)) or is_toolchain(key.__module__):
            return True
        return is_importable(key) and self._owners.setdefault(name_of(key), key) is key


def _lowers_foreign(function: Any, *subjects: Any) -> bool:
    """Whether a lowering is the program's, by its code or by the function or types that it is for."""
    if is_foreign(function):
        return True
    # Numba registers a lowering for each overloaded method, which only passes the call on to that overload.
    return any(map(is_foreign_subject, subjects)) and getattr(function, "__module__", None) != templates.__name__


def is_foreign_subject(subject: Any) -> bool:
    """What is registered for the program's own function or type is its extension, even if Numba supplied the code."""
    if type(subject) is FunctionType:
        return not is_toolchain_function(subject)
    # Numba's types have an abstract base, so isinstance() would search all their subclasses for each new class.
    cls = type(subject) if types.Type in type(subject).__mro__ else subject
    return isinstance(cls, type) and not is_toolchain(cls.__module__)


def is_foreign(value: Any, depth: int = 2) -> bool:
    """Whether it is the program's code, or one of Numba's closures around the program's functions and classes."""
    if type(value) is FunctionType:
        if not is_toolchain_function(value):
            return True
        return bool(depth and value.__closure__) and any(is_foreign(item, depth - 1) for item in _cells(value))
    if isinstance(value, type):
        return not is_toolchain(value.__module__)
    return depth == 2 and not is_toolchain(getattr(getattr(value, "func", value), "__module__", "builtins"))


def _is_foreign_template(template: Any) -> bool:
    members = vars(template)
    if "_overload_func" in members:
        is_theirs = is_foreign(template._overload_func) or is_foreign_subject(template.key)
        return is_theirs and template.metadata.get("target") not in ("cuda", "gpu")
    # An intrinsic is fingerprinted where it is referred to.
    if "_definition_func" in members:
        return False
    return is_foreign_class(template) or is_foreign_subject(getattr(template, "key", None))


@cache
def is_foreign_class(cls: type) -> bool:
    methods = [value for value in vars(cls).values() if type(value) is FunctionType]
    return is_foreign(cls) or any(map(is_foreign, methods)) or any(map(is_foreign_class, cls.__bases__))


def _cells(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:
            continue


index = Index()
