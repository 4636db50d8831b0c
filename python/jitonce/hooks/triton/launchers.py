"""Triton: the C modules that it builds to launch kernels and to call the driver."""

from __future__ import annotations

import inspect
import os
import shutil
import sys
import sysconfig
from pathlib import Path
from typing import Any

from .. import client, toolchain
from ..barrier import Call, wraps


def install(build: Any) -> None:
    signature = inspect.signature(build._build)

    @wraps("triton", build, "_build")
    def build_once(call: Call, /, *args: Any, **kwargs: Any) -> Any:
        knobs = getattr(sys.modules.get("triton.knobs"), "build", None)
        options = signature.bind(*args, **kwargs).arguments
        compiler = _compiler(options.get("language", "c"))
        if not client.handles("triton") or getattr(knobs, "impl", None) or compiler is None:
            return call(*args, **kwargs)
        name, source, directory = (options.pop(parameter) for parameter in ("name", "src", "srcdir"))
        parts = {
            "triton": sys.modules["triton"].__version__,
            "source": toolchain.digest(Path(source).read_bytes()),
            "options": toolchain.digest(repr([name, options, sorted(getattr(knobs, "backend_dirs", ()))])),
            **toolchain.key_parts(compiler),
        }
        library = os.path.join(directory, f"{name}{sysconfig.get_config_var('EXT_SUFFIX')}")
        return client.once(
            client.Key("triton", name, parts),
            load=lambda entry: toolchain.write_program(library, entry),
            build=lambda: call(*args, **kwargs),
            dump=lambda path: Path(path).read_bytes(),
        )


def _compiler(language: str) -> str | None:
    variable, gnu, llvm = ("CC", "gcc", "clang") if language == "c" else ("CXX", "g++", "clang++")
    if variable in os.environ:
        return shutil.which(os.environ[variable])
    return shutil.which(gnu) or shutil.which(llvm)
