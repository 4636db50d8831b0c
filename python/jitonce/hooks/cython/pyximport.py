"""pyximport builds each module in ~/.pyxbld, in place and with no lock."""

from __future__ import annotations

from typing import Any

from .. import building
from ..barrier import Call, catching, wraps
from . import is_supported


def install(pyximport: Any) -> None:
    if not hasattr(pyximport, "build_module"):  # Cython 3.0 has it in _pyximport3, which is hooked too
        return

    @wraps("cython", pyximport, "build_module")
    def build_module(call: Call, name: str, pyxfilename: str, pyxbuild_dir: Any = None, *args: Any, **more: Any) -> Any:
        with catching(ImportError):
            __import__("Cython")
        shares = is_supported() and building.can_share_extensions(building.setuptools_compiler())
        if private := shares and building.directory("cython"):
            building.enter(call, private)
        return call(name, pyxfilename, private or pyxbuild_dir, *args, **more)
