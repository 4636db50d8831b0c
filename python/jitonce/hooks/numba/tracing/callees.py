"""How each function was first compiled in this process, which is what its later callers get.

Numba freezes a function's globals at that moment, and has it inherit options such as fastmath from whichever
caller came first. So a caller's machine code depends on the history of the process. An entry lists the version of each
callee that it contains, and is loaded only by a process that has the same versions, or would now compile them.
"""

from __future__ import annotations

import weakref
from typing import Any, NamedTuple

from numba.core.compiler import Flags
from numba.core.targetconfig import ConfigStack
from numba.np.ufunc.ufuncbuilder import UFuncDispatcher

from ..keys import parts
from ..keys.graph import digest_of
from . import trace

Inherited = tuple[tuple[str, Any], ...]

_DEFAULTS = {"error_model": "python", "fastmath": (), "forceinline": False, "nrt": True}


class State(NamedTuple):
    """All that tells two compiles of one function and signature apart."""

    function: str  # its digest at that time
    configuration: str
    returns: str  # a declared return type; or the mark of an inner version, whose caller had a say in it
    inherited: Inherited

    def text(self) -> str:
        return " ".join([digest_of(*self[:3]), *(f"{name}={value}" for name, value in self.inherited)])


class Version(NamedTuple):
    """One signature of one function."""

    dispatcher: weakref.ref[Any]
    signature: str
    state: State
    key: bytes  # Trace.key
    types: tuple[tuple[Any, ...], Any] | None  # of the arguments and the declared result, if they are known here
    is_promised: bool  # a loaded caller contains it, but the function itself has yet to be loaded or compiled
    settings: dict[str, Any]  # numba.config when this process came to know of it
    inner: Any  # its CompileResult, if it was compiled in the middle of a function that it calls: see recursion.py


class Use(NamedTuple):
    version: Version
    natural: bool  # whether a process with no history would compile the same version here


_versions: weakref.WeakKeyDictionary[Any, dict[str, Version]] = weakref.WeakKeyDictionary()


def known(dispatcher: Any, signature: str) -> Version | None:
    """The version that was compiled, or that a loaded caller contains."""
    return _versions.get(dispatcher, {}).get(signature)


def remember(
    dispatcher: Any, signature: str, state: State, key: bytes, types: Any, *, is_promised: bool, inner: Any = None
) -> Version:
    version = Version(weakref.ref(dispatcher), signature, state, key, types, is_promised, parts.settings(), inner)
    _versions.setdefault(dispatcher, {})[signature] = version
    return version


def forget(dispatcher: Any) -> None:
    _versions.pop(dispatcher, None)


def reuse(dispatcher: Any, result: Any) -> None:
    """The compile under way calls a function that has been compiled already, perhaps not as it would have had it."""
    used = trace.of(result.library)
    if trace.stack and used is not None:
        if used.version is not None:
            natural = used.version.state[2:] == ("", inherited(dispatcher))
            trace.stack[-1].callees.setdefault(id(used.version), Use(used.version, natural))
        trace.stack[-1].absorb(used)


def inherited(compiler: Any) -> Inherited:
    """The unusual options that a function compiled now would take from its caller."""
    caller, options = ConfigStack.top_or_none(), compiler.targetoptions
    if caller is None:
        return ()
    names = ("fastmath",) if isinstance(compiler, UFuncDispatcher) else _DEFAULTS
    found = {name: getattr(caller, name) for name in names if name not in options and f"_{name}" not in options}
    if "fastmath" in found:
        found["fastmath"] = tuple(sorted(found["fastmath"].flags))
    return tuple(item for item in found.items() if item[1] != _DEFAULTS[item[0]])


def as_caller(options: Inherited) -> Any:
    """A context in which a compile inherits these options."""
    flags = Flags()
    for name, value in {**_DEFAULTS, **dict(options)}.items():
        setattr(flags, name, set(value) if name == "fastmath" else value)
    return ConfigStack().enter(flags)


def difference(dispatchers: list[Any], signature: str, state: State, natural: bool) -> str:
    """Describe the version of a callee that this process would link, if it is not the one in an entry."""
    versions = [known(dispatcher, signature) for dispatcher in dispatchers] or [None]
    if all(version.state == state if version else natural for version in versions):
        return ""
    return " or ".join(sorted({version.state.text() if version else "none yet" for version in versions}))
