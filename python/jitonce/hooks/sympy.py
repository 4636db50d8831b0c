"""SymPy's `autowrap` and `ufuncify` run a setup.py in a temporary directory, and keep nothing for the next process."""

from __future__ import annotations

import os
from typing import Any

from . import building, client
from .barrier import Call, wraps

TITLE = "SymPy"


def install(autowrap: Any) -> None:
    @wraps("sympy", autowrap.CodeWrapper, "_process_files")
    def process_files(call: Call, self: Any, *args: Any, **options: Any) -> Any:
        if "setup.py" in self.command and client.handles("sympy"):  # f2py compiles Fortran, by way of Meson
            building.enter(call, os.getcwd(), runs_setup=True)
        return call(self, *args, **options)
