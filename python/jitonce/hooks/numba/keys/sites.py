"""Where in the program's source a kernel and its variables stand. No key holds that, but `jitonce explain` shows it."""

from __future__ import annotations

import dis
import os
import time
from _json import encode_basestring_ascii as quote  # a program may hide `json`
from types import CodeType, FunctionType
from typing import Any

from numba.core import types

from ...barrier import catching
from . import values
from .extensions import index
from .frozen import frozen_references
from .graph import Edge, Graph
from .names import name_of

_READS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_CLASSDEREF")

# A notebook's cell has no file. It gets a new name when it is edited, so it counts as modified when that is first seen.
_first_seen: dict[str, float] = {}


def describe(function: FunctionType, graph: Graph, unit: Edge) -> str:
    """The JSON of a journal.Site."""
    code, lines = function.__code__, _first_reads(function.__code__)
    object_mode, reads, calls = values.is_object_mode(unit[1].targetoptions), {}, {}
    for name, value in frozen_references(function, object_mode=object_mode).items():
        part = values.part_name(name, value)
        reads[part] = str(lines.get(_variable(name), code.co_firstlineno))
        if (callee := _function_of(value)) is not None:
            calls[part] = quote(name_of(callee))
    modified = _modified(function)  # this enters code that has no file in _first_seen
    return _object(
        file=quote(code.co_filename),
        line=str(code.co_firstlineno),
        modified=repr(modified),
        no_file="true" if code.co_filename in _first_seen else "false",
        code=quote(f"{graph.fingerprint(unit).code:x}" if graph.knows(unit) else ""),
        reads=_object(**reads),
        calls=_object(**calls),
    )


def culprit(function: FunctionType, error: Exception) -> str:
    """Words to put after the error from a function's fingerprint: which variable led to it, and where that is read.

    The graph has noted the objects on its way. The last function among them that Numba compiles has the variable.
    """
    path: list[Edge] = getattr(error, "path", [])
    readers = [(step, _reader(edge)) for step, edge in enumerate(path) if edge[0] in (values.unit, values.body)]
    step, reader = readers[-1] if readers else (-1, function)
    if step + 1 == len(path):  # the fault is in that function itself, and not in a variable of it
        return ""
    for name, value in frozen_references(reader).items():
        if value is path[step + 1][1]:
            code, (kind, _, chain) = reader.__code__, name.partition(" ")
            line = _first_reads(code).get(_variable(name), code.co_firstlineno)
            return f" ({kind} `{chain}` at {os.path.basename(code.co_filename)}:{line})"
    return ""


def _reader(edge: Edge) -> Any:
    return edge[1].py_func if edge[0] is values.unit else edge[1]


def _function_of(value: Any) -> Any:
    """The Python function or class behind a value that compiled code can call, if there is one."""
    if index.is_jitable(value):
        return value
    if isinstance(value, type) and isinstance(vars(value).get("class_type"), types.ClassType):  # a jitclass
        return value
    with catching(AttributeError):
        return values.dispatcher_of(value).py_func if isinstance(value, values.KERNELS) else None
    return None


def _variable(reference: str) -> str:
    """The variable through which a reference is read: "helper" for "attribute helper.K"."""
    return reference.partition(" ")[2].partition(".")[0]


def _first_reads(code: CodeType) -> dict[str, int]:
    found: dict[str, int] = {}
    starts, line = dict(dis.findlinestarts(code)), code.co_firstlineno
    for instruction in dis.get_instructions(code):
        line = starts.get(instruction.offset) or line
        if instruction.opname in _READS:
            found.setdefault(instruction.argval, line)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            found = {**_first_reads(inner), **found}
    return found


def _modified(function: FunctionType) -> float:
    if values.is_generated(function):
        return 0
    with catching(OSError):
        return max(os.stat(function.__code__.co_filename).st_mtime, 1)  # some installers set every time to zero
    return _first_seen.setdefault(function.__code__.co_filename, time.time())


def _object(**fields: str) -> str:
    return "{" + ",".join(f"{quote(name)}:{text}" for name, text in fields.items()) + "}"
