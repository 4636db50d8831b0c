"""`cython.inline` builds in ~/.cython/inline, in place and with no lock, and loads any file that it finds there.

It takes variables from its caller's frame, so no wrapper may stand between the two. Its default directory is replaced
instead, and the two steps of its build are wrapped.
"""

from __future__ import annotations

import os
from typing import Any

from .. import building
from ..barrier import Call, guard, wraps
from . import is_supported


class _Directory:
    """A path that is chosen whenever it is used, so that a forked process gets its own."""

    def __init__(self, usual: str) -> None:
        self.private: set[str] = set()
        self.choose = guard("cython", lambda: usual, self._choose)

    def _choose(self, call: Call) -> Any:
        if private := building.can_share_extensions(building.setuptools_compiler()) and building.directory("cython"):
            self.private.add(private)
        return private or call()

    def __fspath__(self) -> Any:
        return self.choose()


def install(inline: Any) -> None:
    if not is_supported():
        return
    function = inline.cython_inline
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    defaults = dict(zip(names[-len(function.__defaults__) :], function.__defaults__))
    directory = defaults["lib_dir"] = _Directory(defaults["lib_dir"])

    def enter_if_private(call: Call, path: str) -> None:
        for private in list(directory.private):
            if path.startswith(private):
                building.enter(call, private)

    @wraps("cython", inline, "cythonize")
    def cythonize(call: Call, extensions: Any, *args: Any, **options: Any) -> Any:
        enter_if_private(call, extensions[0].sources[0])
        return call(extensions, *args, **options)

    @wraps("cython", inline, "_get_build_extension")
    def get_build_extension(call: Call) -> Any:
        command = call()

        @wraps("cython", command, "run")
        def run(call: Call) -> Any:
            enter_if_private(call, os.fspath(command.build_lib))
            return call()

        return command

    function.__defaults__ = tuple(defaults.values())
