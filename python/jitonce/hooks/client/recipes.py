"""What an adapter tells the agent so that its compiles can be made ahead of time. worker.py is the other half."""

from __future__ import annotations

import os
import re
import sys
from collections import Counter
from typing import NamedTuple

from .. import barrier, environment
from .channels import setting


class Recipe(NamedTuple):
    """How to ask for a compile again. It holds nothing that an upgrade, an edit or another CPU would make void."""

    body: str  # for the runtime's own `replay`; empty if no other process could ask for this compile
    modules: list[str]  # that a worker must import first
    needs: list[str]  # the `recipe_key` of each ticket whose compile this one used
    premises: list[str]  # words for the runtime's own use: what the process had settled before, once and for all


class Worker:
    """The state of a process that replays recipes."""

    def __init__(self) -> None:
        self.origin = ""  # these two go with every `get`
        self.hold: float | None = None
        self.stored: Counter[str] = Counter()  # entries, by runtime


worker: Worker | None = None

_described: tuple[list[str], str] = ([], "")
_directory = "/"
with barrier.catching(OSError):
    _directory = os.getcwd()  # this is imported with the runtime, and so mostly before a program moves


def fields() -> dict[str, str]:
    """For a `get`: where this process finds its modules, and the variables for any workers that a miss starts."""
    global _described
    if sys.path != _described[0]:
        _described = list(sys.path), _describe()
    variables = environment if setting("ahead") not in ("", "0") else {}
    return {"origin": _described[1], **{f"variable:{name}": value for name, value in variables.items()}}


def _describe() -> str:
    """As JSON. An empty item of the path stands for the interpreter's own directories, which an upgrade moves."""
    from _json import encode_basestring_ascii as quote  # `json` is slow to import, and a program may hide it

    prefixes = {sys.prefix, sys.base_prefix, getattr(sys.modules.get("site"), "USER_BASE", None) or sys.prefix}
    own = tuple(f"{prefix}/{lib}/python" for prefix in prefixes for lib in ("lib", "lib64"))
    items = [item for item in sys.path if type(item) is str and not re.search("/jitonce-hooks-[^/]*$", item)]
    whole = ("" if item.startswith(own) else os.path.normpath(os.path.join(_directory, item)) for item in items)
    found = {
        "python": quote(sys.executable or ""),
        "directory": quote(_directory),
        "path": f"[{','.join(map(quote, dict.fromkeys(whole)))}]",
        "main": quote(_name_of_main()),
        "imports_main": "true" if _name_of_main() in sys.modules else "false",
    }
    return "{" + ",".join(f'"{name}":{value}' for name, value in found.items()) + "}"


def _name_of_main() -> str:
    main = getattr(sys.modules.get("__main__"), "__dict__", {})
    stem, extension = os.path.splitext(os.path.basename(str(main.get("__file__"))))
    return str(getattr(main.get("__spec__"), "name", stem if extension == ".py" else ""))
