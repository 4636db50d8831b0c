"""SymPy's `autowrap` runs a setup.py in a temporary directory, and keeps nothing for the next process.

Only its Cython back end can be shared. f2py compiles Fortran, and `ufuncify` names its functions by an address.
"""

from __future__ import annotations

import os
from typing import Any

from . import building, client
from .barrier import Call, wraps

TITLE = "SymPy"


def install(autowrap: Any) -> None:
    @wraps("sympy", autowrap.CythonCodeWrapper, "_process_files")
    def process_files(call: Call, self: Any, *args: Any, **options: Any) -> Any:
        if client.handles("sympy"):
            building.enter(call, os.getcwd(), runs_setup=True)
        return call(self, *args, **options)
