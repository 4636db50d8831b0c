"""How each function was first compiled in this process, which is what its later callers get.

Numba freezes a function's globals at that moment, and has it inherit options such as fastmath from whichever
caller came first. So a caller's machine code depends on the history of the process.
"""

from __future__ import annotations

import weakref
from typing import Any, NamedTuple

from numba.core.compiler import Flags
from numba.core.targetconfig import ConfigStack

from . import values
from .graph import digest_of
from .names import name_of
from .session import session
from .trace import Trace

Inherited = tuple[tuple[str, Any], ...]
State = tuple[str, str, str, Inherited]  # digests of the function, the configuration and a declared return type
Stored = tuple[str, str, str, State, bool]  # name, today's digest, signature, state, and Use.natural

_DEFAULTS = {"error_model": "python", "fastmath": (), "forceinline": False, "nrt": True}


class Version(NamedTuple):
    """One signature of one function."""

    dispatcher: weakref.ref[Any]
    signature: str
    state: State


class Use(NamedTuple):
    version: Version
    natural: bool  # whether a process with no history would compile the same version here


_versions: weakref.WeakKeyDictionary[Any, dict[str, Version]] = weakref.WeakKeyDictionary()


def known(dispatcher: Any, signature: str) -> Version | None:
    """The version that was compiled, or that a loaded caller contains."""
    return _versions.get(dispatcher, {}).get(signature)


def remember(dispatcher: Any, signature: str, state: State) -> Version:
    version = _versions.setdefault(dispatcher, {})[signature] = Version(weakref.ref(dispatcher), signature, state)
    return version


def forget(dispatcher: Any) -> None:
    _versions.pop(dispatcher, None)


def inherited(options: dict[str, Any]) -> Inherited:
    """The unusual options that a function compiled now would take from its caller."""
    caller = ConfigStack.top_or_none()
    if caller is None:
        return ()
    found = {name: getattr(caller, name) for name in _DEFAULTS if name not in options and f"_{name}" not in options}
    if "fastmath" in found:
        found["fastmath"] = tuple(sorted(found["fastmath"].flags))
    return tuple(item for item in found.items() if item[1] != _DEFAULTS[item[0]])


def as_flags(options: Inherited) -> Any:
    flags = Flags()
    for name, value in {**_DEFAULTS, **dict(options)}.items():
        setattr(flags, name, set(value) if name == "fastmath" else value)
    return flags


def tabulate(trace: Trace, configuration: str) -> list[Stored]:
    table = []
    for (reference, signature, state), natural in trace.callees.values():
        if (dispatcher := reference()) is not None:
            digest = session.graph.digest((values.unit, dispatcher))
            natural = natural and state[:2] == (digest, configuration)
            if session.referenced(digest):  # and not made on the spot by an extension
                table.append((name_of(dispatcher.py_func), digest, signature, state, natural))
    return sorted(table, key=repr)


def differences(table: list[Stored]) -> dict[str, str]:
    """Today's fingerprints of the callees that this process would link in another version."""
    found = {}
    for name, digest, signature, state, natural in table:
        versions = [known(dispatcher, signature) for dispatcher in session.referenced(digest)]
        states = {version.state for version in versions if version}
        if (state not in states) if states else not natural:
            found[f"first compile of {name}"] = " or ".join(sorted(map(_text, states))) or "none yet"
    return found


def notes(table: list[Stored]) -> dict[str, str]:
    return {f"first compile of {name}": _text(state) for name, _, _, state, natural in table if not natural}


def adopt(table: list[Stored], trace: Trace) -> None:
    """Carry on as if the callees inside a loaded kernel had been compiled here."""
    for _, digest, signature, state, natural in table:
        for dispatcher in session.referenced(digest):
            version = known(dispatcher, signature) or remember(dispatcher, signature, state)
            if version.state == state:
                trace.callees[id(version)] = Use(version, natural)


def _text(state: State) -> str:
    return " ".join([digest_of(*state[:3]), *(f"{name}={value}" for name, value in state[3])])
