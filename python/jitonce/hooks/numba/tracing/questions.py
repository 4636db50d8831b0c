"""A trace's questions in a form that another process can ask again."""

from __future__ import annotations

import importlib
import io
import marshal
import operator
import pickle
from collections.abc import Container
from functools import lru_cache
from typing import Any

import numpy as np
from numba.core import types
from numba.core.base import OverloadSelector
from numba.core.extending import _Intrinsic
from numba.core.registry import cpu_target

from ...barrier import catching
from ..keys import values
from ..keys.contents import holds_objects
from ..keys.extensions import ATTRIBUTES, index
from ..keys.names import is_importable, is_toolchain, module_name, name_of
from ..keys.session import session
from ..keys.tables import ByIdentity
from .trace import Trace

Stored = tuple[tuple[bytes, ...], tuple[str, ...]]  # pickled arguments, and keywords
Table = dict[str, dict[Stored, int]]  # by topic, with the era of the first asking

MOST_REMEMBERED = 4096  # questions, or types in them, of which this process keeps what it has worked out

# These stand for objects of one process, and would come back as copies.
_LOCAL = (types.WeakType, types.BaseFunction, types.BoundFunction, types.ClassType, types.DeferredType, *values.KERNELS)

_pickles: ByIdentity[bytes] = ByIdentity()


class Unknown(Exception):
    """A type cannot be had in another process, or more was asked of a StandIn than its class."""


class StandIn:
    """In place of a type that cannot be pickled. It lets an extension decline by isinstance()."""

    def __getattribute__(self, name: str) -> Any:
        if name != "__class__":
            raise Unknown
        return type(self)


def tabulate(trace: Trace, topics: Container[str] | None = None) -> Table:
    """The questions of a trace, or only those on some topics."""
    table: Table = {}
    names = _lowering_topics()
    keys = {id(selector): key for key, selector in list(cpu_target.target_context._defns.items())}
    for subject, args, keywords, era in list(trace.questions.values()):
        if id(subject) in keys:
            names[id(subject)] = f"lower {name_of(keys.pop(id(subject)))}"
        elif id(subject) not in names:
            anonymous = isinstance(subject, (OverloadSelector, _Intrinsic)) or index.is_namesake(subject)
            names[id(subject)] = "" if anonymous else f"overload {index.name(subject)}"
        topic = names[id(subject)]
        if topic and (topics is None or topic in topics):
            _add(table.setdefault(topic, {}), (tuple(map(_pickle, args)), keywords), era)
    for data, era in trace.loaded.items():
        for topic, questions in decode(data, topics).items():
            for question in questions:
                _add(table.setdefault(topic, {}), question, era)
    return table


def encode(table: Table) -> bytes:
    return marshal.dumps({topic: list(questions) for topic, questions in table.items()})


def decode(data: bytes, topics: Container[str] | None = None) -> Table:
    stored = marshal.loads(data).items()
    return {
        topic: dict.fromkeys(questions, index.era) for topic, questions in stored if topics is None or topic in topics
    }


@lru_cache(maxsize=MOST_REMEMBERED)
def unpickle(data: bytes) -> Any:
    """A type, a StandIn, or None if even the class is unknown here."""
    type_data, class_data = marshal.loads(data)
    with catching(Exception):
        return pickle.loads(type_data)
    with catching(Exception):
        cls = pickle.loads(class_data)
        return object.__new__(type(cls)(cls.__name__, (StandIn, cls), {}))
    return None


def _add(questions: dict[Stored, int], question: Stored, era: int) -> None:
    questions[question] = min(era, questions.get(question, era))


def _pickle(argument: Any) -> bytes:
    if type(argument) is str:
        return _pickle_name(argument)
    if not isinstance(argument, types.Type):
        return _pickle_with_class(argument)
    return _pickles.get(argument) or _pickles.setdefault(argument, _pickle_with_class(argument))


@lru_cache(maxsize=MOST_REMEMBERED)
def _pickle_name(attribute: str) -> bytes:
    return _pickle_with_class(attribute)


def _pickle_with_class(argument: Any) -> bytes:
    return marshal.dumps((_try_pickle(argument), _try_pickle(type(argument))))


def _try_pickle(value: Any) -> bytes:
    with catching(Exception):
        _Pickler(output := io.BytesIO(), protocol=4).dump(value)
        return output.getvalue()
    return b""


class _Pickler(pickle.Pickler):
    """Numba interns each type that is unpickled, and later compiles get it, so it must never be an outdated copy."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, (*_LOCAL, np.ndarray)):  # an array is the program's data, as in a default argument
            raise Unknown
        if isinstance(value, type) and not is_toolchain(value.__module__):
            if not is_importable(value):
                raise Unknown
            digest = session.graph.digest((values.constant, value))
            return _unchanged_class, (module_name(value.__module__), value.__qualname__, digest)
        if isinstance(value, types.Type) and holds_objects(value):
            return _living_type, (type(value), value.name)
        return NotImplemented


def _unchanged_class(module: str, name: str, digest: str) -> Any:
    cls = operator.attrgetter(name)(importlib.import_module(module))
    if session.graph.digest((values.constant, cls)) != digest:
        raise Unknown
    return cls


def _living_type(cls: type, name: str) -> Any:
    """The one type of this class and name that the process has made."""
    living: list[Any] = [reference() for reference in list(types.abstract._typecache)]
    (found,) = [candidate for candidate in living if type(candidate) is cls and vars(candidate)["name"] == name]
    return found


def _lowering_topics() -> dict[int, str]:
    target = cpu_target.target_context
    topics = {id(ATTRIBUTES): ATTRIBUTES, id(target._casts): "lower cast", id(target._get_constants): "lower constant"}
    topics.update((id(table), f"lower getattr {name}") for name, table in target._getattrs.items())
    topics.update((id(table), f"lower setattr {name}") for name, table in target._setattrs.items())
    return topics
