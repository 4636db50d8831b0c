"""What an adapter tells the agent so that its compiles can be made ahead of time. worker.py is the other half."""

from __future__ import annotations

import os
import re
import sys
from collections import Counter
from typing import NamedTuple

from .. import barrier, environment
from .channels import call, setting


class Recipe(NamedTuple):
    """How to ask for a compile again. It holds nothing that an upgrade, an edit or another CPU would make void."""

    body: str  # for the runtime's own `replay`; empty if no other process could ask for this compile
    modules: list[str]  # that a worker must import first
    needs: list[str]  # the `recipe_key` of each ticket whose compile this one used


class Worker:
    """The state of a process that replays recipes."""

    def __init__(self) -> None:
        self.hold: float | None = None  # for every `get`
        self.stored: Counter[str] = Counter()  # entries, by runtime


worker: Worker | None = None

_described: tuple[list[str], str] = ([], "")
_directory = "/"
with barrier.catching(OSError):
    _directory = os.getcwd()  # this is imported with the runtime, and so mostly before a program moves


def origin() -> str:
    """Where this process finds its modules, as JSON."""
    global _described
    if sys.path != _described[0]:
        _described = list(sys.path), _describe()
    return _described[1]


def report_miss(runtime: str, name: str) -> None:
    if setting("ahead") not in ("", "0"):  # the agent's workers need this process's variables
        variables = {f"variable:{variable}": value for variable, value in environment.items()}
        call("missed", {"runtime": runtime, "name": name, **variables})


def _describe() -> str:
    """An empty item stands for the interpreter's own directories, which differ after an upgrade."""
    from _json import encode_basestring_ascii as quote  # `json` is slow to import, and a program may hide it

    prefixes = {sys.prefix, sys.base_prefix, getattr(sys.modules.get("site"), "USER_BASE", None) or sys.prefix}
    own = tuple(f"{prefix}/{lib}/python" for prefix in prefixes for lib in ("lib", "lib64"))
    items = [item for item in sys.path if type(item) is str and not re.search("/jitonce-hooks-[^/]*$", item)]
    path = dict.fromkeys("" if item.startswith(own) else os.path.join(_directory, item).rstrip("/") for item in items)
    fields = {"python": quote(sys.executable or ""), "directory": quote(_directory), "main": quote(_name_of_main())}
    fields["path"] = f"[{','.join(map(quote, path))}]"
    return "{" + ",".join(f'"{name}":{value}' for name, value in fields.items()) + "}"


def _name_of_main() -> str:
    main = getattr(sys.modules.get("__main__"), "__dict__", {})
    stem, extension = os.path.splitext(os.path.basename(str(main.get("__file__"))))
    return str(getattr(main.get("__spec__"), "name", stem if extension == ".py" else ""))
