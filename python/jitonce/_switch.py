"""enable() and disable(): give this process the environment of `jitonce run`, and take it away."""

from __future__ import annotations

import importlib
import os
import sys
import threading
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any, Literal, Union

import _jitonce_loader

from . import _binary, _late
from ._keywords import is_setting, naming_valid_keywords, spell, variable

Path = Union[str, "os.PathLike[str]"]
Duration = Union[str, float, timedelta]

_SESSION = "JITONCE_INTERNAL_SESSION"
_RUN = "JITONCE_INTERNAL_PRIVATE"

# Every keyword that enable() has been given, as the binary spelled it back.
chosen: dict[str, str] = {}

_session = ""
_replaced: dict[str, str | None] = {}  # the user's own values of our variables
_lock = threading.RLock()


class Enabled:
    """What enable() returns. At the end of a `with` block, it puts back the state from before that call."""

    def __init__(self, keywords: dict[str, str], *, was_on: bool) -> None:
        self._keywords, self._was_on = keywords, was_on

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        with _lock:
            if self._was_on:
                keywords: dict[str, Any] = {**dict.fromkeys(chosen, ""), **self._keywords}
                enable(**keywords)
            else:
                disable()
                chosen.clear()
                chosen.update(self._keywords)

    def __repr__(self) -> str:
        return "<jitonce is enabled>"

    def _ipython_display_(self) -> None:
        """A cell that ends in enable() shows nothing."""


@naming_valid_keywords
def enable(
    *,
    store: Path | None = None,
    read_stores: Path | Iterable[Path] | None = None,
    group_store: bool | None = None,
    trust_store: bool | None = None,
    local: Path | None = None,
    mode: Literal["normal", "readonly", "rank0", "recache", "nocache", "bypass"] | None = None,
    runtimes: str | Iterable[str] | None = None,
    numba: Literal["marked", "all"] | None = None,
    salt: str | int | None = None,
    max_wait: Duration | None = None,
    ahead: int | None = None,
    max_size: str | int | None = None,
    hang_after: Duration | None = None,
    on_hang: Literal["report", "kill", "ignore"] | None = None,
    isolate: Mapping[str, str] | None = None,
    builders: Mapping[str, Mapping[str, str]] | None = None,
    log: bool | None = None,
    summary: bool | None = None,
) -> Enabled:
    """Share the compiles of this process, and of the processes and jobs that it starts from now on.

    Each keyword is the setting of that name in `jitonce config`, and overrides variables and files.
    One that is left out keeps the value of an earlier call; "" withdraws that value.
    What the call came too late for is said on stderr. In a `with` statement, the block's end undoes the call.

    Raises TypeError or ValueError for a bad keyword or value, and then changes nothing.
    """
    given = {name: spell(name, value) for name, value in dict(locals()).items() if value is not None}
    with _lock:
        session()
        undo = Enabled(dict(chosen), was_on=bool(os.environ.get(_binary.VARIABLE)))
        wanted = {**chosen, **given}
        changes = _plan(wanted)
        missed = _late.describe(changes)
        _apply(changes)
        chosen.clear()
        chosen.update({name: os.environ.get(variable(name), "") for name, text in wanted.items() if text})
        if os.environ.get(_binary.VARIABLE):
            _apply({_SESSION: session()})
        try:
            _jitonce_loader.start()
            flush_journal()  # once connected, the agent keeps our private directories and watches for hangs
        except (OSError, ImportError, SyntaxError) as error:
            missed.append(f"the Python hooks did not load ({error!r}); compiling privately. Try `jitonce doctor`")
        for text in missed:
            _binary.say_once(text)
    return undo


def disable() -> None:
    """Stop sharing compiles, here and in processes started from now on, even under `jitonce run`.

    Kernels that are loaded keep working. A later enable() starts from the same keywords.
    """
    with _lock:
        changes: dict[str, str | None] = {}
        if os.environ.get(_binary.VARIABLE):
            session()
            undo = _binary.ask({**os.environ, variable("mode"): "bypass"}, "env")
            changes = {name: _native(value) for name, value in undo.items() if not is_setting(name)}
        _apply({**changes, **_replaced})
        _replaced.clear()
        _jitonce_loader.start()


def session() -> str:
    """Labels all that this process and its descendants do, over any number of enable() calls: the first run's id."""
    global _session
    _session = _session or os.environ.get(_SESSION) or os.path.basename(os.environ.get(_RUN, ""))
    return _session


def join(other_session: str, settings: Mapping[str, Any]) -> None:
    """Enable this process on behalf of another, with that one's keywords in place of its own."""
    global _session
    with _lock:
        _session = other_session
        enable(**{**dict.fromkeys(chosen, ""), **settings})


def flush_journal() -> None:
    if "_jitonce" in sys.modules and os.environ.get(_binary.VARIABLE):
        importlib.import_module("_jitonce.client").call("flush", {})


def _plan(keywords: Mapping[str, str]) -> dict[str, str | None]:
    """The changes to the environment that enable these settings."""
    settings = {variable(name): text or _replaced.get(variable(name)) for name, text in keywords.items()}
    environment = {name: value for name, value in {**os.environ, **settings}.items() if value is not None}
    try:
        changes = _binary.ask(environment, "env")
    except ValueError as error:
        source, _, cause = str(error).partition(": ")
        names = [name for name in keywords if variable(name) == source]
        raise ValueError(f"{names[0]}: {cause}" if names else str(error)) from None
    return {**settings, **{name: _native(value) for name, value in changes.items()}}


def _apply(changes: Mapping[str, str | None]) -> None:
    for name, value in changes.items():
        if is_setting(name) or name == _SESSION:
            _replaced.setdefault(name, os.environ.get(name))
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    _late.move_numba_cache(changes)


def _native(value: str | None) -> str | None:
    return None if value is None else os.fsdecode(value.encode())


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)
