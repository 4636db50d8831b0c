"""Triton: the C modules that it builds to launch kernels and to call the driver."""

from __future__ import annotations

import functools
import inspect
import os
import platform
import shutil
import sys
import sysconfig
from pathlib import Path
from typing import Any

from .. import client, moved, toolchain
from ..barrier import Call, wraps
from ..client import unleased
from . import kept


def install(build: Any) -> None:
    signature = inspect.signature(build._build)

    @wraps("triton", build, "_build")
    def build_once(call: Call, /, *args: Any, **kwargs: Any) -> Any:
        knobs = getattr(sys.modules.get("triton.knobs"), "build", None)
        if not client.handles("triton") or getattr(knobs, "impl", None):
            return call(*args, **kwargs)
        options = signature.bind(*args, **kwargs).arguments
        compiler = _compiler(options.get("language", "c"))
        name, source, directory = (options.pop(parameter) for parameter in ("name", "src", "srcdir"))
        parts = {
            "triton": sys.modules["triton"].__version__,
            "source": toolchain.digest(Path(source).read_bytes()),
            "options": toolchain.digest(repr([name, options, sorted(getattr(knobs, "backend_dirs", ()))])),
        }
        library = os.path.join(directory, f"{name}{sysconfig.get_config_var('EXT_SUFFIX')}")
        load = functools.partial(toolchain.write_program, library)
        # Triton's own key names no compiler, so a node that has none runs what any other has built. This second entry
        # is for such nodes. It is a wrapper's, so that it is not counted as a compile.
        loader = {"libc": " ".join(platform.libc_ver()), "python": str(sysconfig.get_config_var("SOABI"))}
        by_any_compiler = client.Key("triton-wrapper", name, {**parts, **loader})
        if compiler is None:
            return unleased.fetch(by_any_compiler, load) or call(*args, **kwargs)
        built = client.once(
            client.Key("triton", name, {**parts, **toolchain.key_parts(compiler)}),
            load=load,
            build=lambda: call(*args, **kwargs),
            dump=lambda path: Path(path).read_bytes(),
        )
        unleased.offer(by_any_compiler, Path(built).read_bytes())
        return built

    if hasattr(build, "get_cache_manager"):  # since Triton 3.4
        wraps("triton", build, "get_cache_manager")(_with_kept_modules)


def _with_kept_modules(call: Call, key: str) -> Any:
    manager = call(key)
    if type(manager) is sys.modules["triton.runtime.cache"].FileCacheManager and client.handles("triton"):

        @wraps("triton", manager, "get_file")
        def get_file(call: Call, filename: str) -> Any:
            path = call(filename)
            if path and moved.is_ours(path):  # this run has put it there
                return path
            if module := kept.file(manager, filename, anywhere=_compiler("c") is None):
                return path or manager.put(module, filename)
            return None

    return manager


def _compiler(language: str) -> str | None:
    variable, gnu, llvm = ("CC", "gcc", "clang") if language == "c" else ("CXX", "g++", "clang++")
    if variable in os.environ:
        return shutil.which(os.environ[variable])
    return shutil.which(gnu) or shutil.which(llvm)
