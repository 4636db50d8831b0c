"""A trace's questions in a form that another process can ask again."""

from __future__ import annotations

import marshal
import pickle
from collections.abc import Container
from functools import cache
from typing import Any, NoReturn

from numba.core import types
from numba.core.base import OverloadSelector
from numba.core.extending import _Intrinsic
from numba.core.registry import cpu_target

from .extensions import ATTRIBUTES, index
from .names import name_of
from .trace import Trace

Stored = tuple[tuple[bytes, ...], tuple[str, ...]]  # pickled arguments, and keywords
Table = dict[str, dict[Stored, int]]  # by topic, with the era of the first asking

_pickles: dict[int, tuple[Any, bytes]] = {}


class Unknown(Exception):
    """More was asked of a StandIn than its class."""


class StandIn:
    """In place of a type that cannot be pickled. It lets an extension decline by isinstance()."""

    def __getattribute__(self, name: str) -> Any:
        return type(self) if name == "__class__" else _unknown()


def tabulate(trace: Trace, topics: Container[str] | None = None) -> Table:
    table: Table = {}
    names = _lowering_topics()
    keys = {id(selector): key for key, selector in list(cpu_target.target_context._defns.items())}
    for subject, args, keywords, era in list(trace.questions.values()):
        if id(subject) in keys:
            names[id(subject)] = f"lower {name_of(keys.pop(id(subject)))}"
        elif id(subject) not in names:
            anonymous = isinstance(subject, (OverloadSelector, _Intrinsic))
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


@cache
def unpickle(data: bytes) -> Any:
    """A type, a StandIn, or None if even the class is unknown here."""
    try:
        value = pickle.loads(data)
        if isinstance(value, list):
            return object.__new__(type(value[0])(value[0].__name__, (StandIn, value[0]), {}))
    except Exception:
        return None
    return value


def _add(questions: dict[Stored, int], question: Stored, era: int) -> None:
    questions[question] = min(era, questions.get(question, era))


def _pickle(argument: Any) -> bytes:
    if id(argument) not in _pickles:
        _pickles[id(argument)] = argument, _round_trip(argument) or _round_trip([type(argument)])
    return _pickles[id(argument)][1]


def _round_trip(value: Any) -> bytes:
    try:
        pickler = _Pickler(output := _Output(), protocol=4)
        pickler.dump(value)
        return b"".join(output)
    except Exception:
        return b""


class _Output(list[bytes]):
    write = list.append


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # These stand for objects of one process: they would come back as copies.
        local = (types.WeakType, types.BaseFunction, types.BoundFunction, types.ClassType, types.DeferredType)
        return _unknown() if isinstance(value, local) else NotImplemented


def _lowering_topics() -> dict[int, str]:
    target = cpu_target.target_context
    topics = {id(ATTRIBUTES): ATTRIBUTES, id(target._casts): "lower cast", id(target._get_constants): "lower constant"}
    topics.update((id(table), f"lower getattr {name}") for name, table in target._getattrs.items())
    topics.update((id(table), f"lower setattr {name}") for name, table in target._setattrs.items())
    return topics


def _unknown() -> NoReturn:
    raise Unknown
