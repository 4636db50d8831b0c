"""Spells keywords as the variables that the binary reads. The binary checks their values."""

from __future__ import annotations

import difflib
import functools
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import timedelta
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

_PATHS = ("store", "local", "read_stores")
_SWITCHES = ("group_store", "trust_store", "log", "summary")
_DURATIONS = ("max_wait", "hang_after", "since")
_SEPARATORS = {"read_stores": ":", "runtimes": ",", "isolate": ",", "builders": ","}
_KINDS = {
    **dict.fromkeys(_PATHS, "a path"),
    **dict.fromkeys(_SWITCHES, "True or False"),
    **dict.fromkeys(_DURATIONS, 'seconds, a timedelta or a string such as "90s"'),
    "store": "a path or a URL",
    "read_stores": "a path, a URL or a list of them",
    "mode": '"normal", "readonly", "rank0", "recache", "nocache" or "bypass"',
    "numba": '"marked" or "all"',
    "on_hang": '"report", "kill" or "ignore"',
    "runtimes": 'a list of strings such as "-pocl"',
    "isolate": 'a mapping such as {"mytool": "MYTOOL_CACHE_DIR"}',
    "builders": 'a mapping such as {"mytool": {"directory": "MYTOOL_CACHE_DIR", "cc": "MYTOOL_CC"}}',
    "ahead": "a whole number",
    "max_size": 'bytes or a string such as "5G"',
}


def naming_valid_keywords(function: F) -> F:
    """Python's own error for an unknown keyword does not say which there are."""

    @functools.wraps(function)
    def checked(*args: Any, **keywords: Any) -> Any:
        valid = list(function.__kwdefaults__ or ())
        if args:
            raise TypeError(f"jitonce.{function.__name__}() takes only keywords: {', '.join(valid)}")
        for name in keywords:
            _check_name(name, valid)
        return function(**keywords)

    return cast(F, checked)


def variable(name: str) -> str:
    return f"JITONCE_{name.upper()}"


def is_setting(name: str) -> bool:
    return name.startswith("JITONCE_") and not name.startswith("JITONCE_INTERNAL_")


def spell(name: str, value: object) -> str:
    if name in ("isolate", "builders") and isinstance(value, Mapping):
        value = _flatten(name, value)
    if name not in _SEPARATORS or isinstance(value, str):
        return _spell_one(name, value)
    is_list = isinstance(value, Iterable) and not isinstance(value, bytes)
    items = [_spell_one(name, item) for item in (cast("Iterable[object]", value) if is_list else [value])]
    for item in items:
        if _SEPARATORS[name] in item and not (name == "read_stores" and "://" in item):
            raise ValueError(f"{name}: {item!r} holds {_SEPARATORS[name]!r}, which no item may")
    return _SEPARATORS[name].join(items)


def _flatten(name: str, table: Mapping[object, object], prefix: str = "") -> list[str]:
    items = []
    for key, value in table.items():
        path = prefix + _spell_one(name, key)
        is_table = name == "builders" and isinstance(value, Mapping)
        items += _flatten(name, cast(Any, value), f"{path}.") if is_table else [f"{path}={_spell_one(name, value)}"]
    return items


def _check_name(name: str, valid: Collection[str]) -> None:
    if name not in valid:
        guess = "".join(f" Did you mean {near!r}?" for near in difflib.get_close_matches(name.lower(), valid, 1))
        raise TypeError(f"unknown keyword {name!r}.{guess} The valid ones are {', '.join(valid)}")


def _spell_one(name: str, value: object) -> str:
    if isinstance(value, timedelta) and name in _DURATIONS:
        value = value.total_seconds()
    if isinstance(value, (bytes, os.PathLike)) and name in _PATHS:
        value = os.fsdecode(value)
    if isinstance(value, str):
        return _checked_text(name, value)
    if isinstance(value, int) and name in _SWITCHES:
        return str(int(value))
    if isinstance(value, (int, float)) and not isinstance(value, bool):
        if name in _DURATIONS:
            return f"{value:f}s"
        if name == "max_size":
            return f"{value:.0f}"
        if name in ("salt", "job", "ahead") and isinstance(value, int):
            return str(value)
    raise TypeError(f"{name} takes {_KINDS.get(name, 'a string')}, not {type(value).__name__}")


def _checked_text(name: str, text: str) -> str:
    # JSON would bring other bytes back changed, and so name another store.
    if "\0" in text or os.fsencode(text).decode(errors="ignore").encode() != os.fsencode(text):
        shown = "the URL" if "://" in text else repr(text)  # it may hold a password
        raise ValueError(f"{name}: {shown} must be UTF-8 text without NUL")
    return text
