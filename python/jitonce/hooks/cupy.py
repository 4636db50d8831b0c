"""CuPy: a back end for its kernel cache."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from . import client, lookup, toolchain

# The group is empty where a macro names the header.
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include(?:_next)?\b[ \t]*(?:[<"]([^>"\n]+))?', re.MULTILINE)


def install(compiler: Any) -> None:
    if not hasattr(compiler, "_set_kernel_cache_backend"):
        return  # before CuPy 14 there is only the directory, which `jitonce run` has isolated
    for name in ("_compile_with_cache_cuda", "_compile_with_cache_hip"):
        setattr(compiler, name, lookup.around("cupy", getattr(compiler, name)))
    compiler._set_kernel_cache_backend(_Backend(compiler._kernel_cache_backend))


class _Backend:
    def __init__(self, own: Any) -> None:
        self._own = own

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)

    def load(self, name: str) -> Any:
        call = lookup.current("cupy")
        if call is None:
            return self._own.load(name)
        source, options = call.argument("source"), call.argument("options")
        kernel = match[1] if (match := re.search(r"__global__\s+void\s+(\w+)", source)) else name
        parts = {"cupy": sys.modules["cupy._version"].__version__, "source, options and target": name}
        try:
            parts["headers"] = toolchain.digest(repr(_own_headers(source, options)))
        except (client.Uncachable, OSError) as error:
            client.bypass("cupy", kernel, str(error))
            return None
        return call.load(client.Key("cupy", kernel, parts))

    def save(self, name: str, cubin: bytes, source: str) -> None:
        call = lookup.current("cupy")
        if call is None:
            self._own.save(name, cubin, source)
        else:
            call.save(cubin)


def _own_headers(source: str, options: Iterable[str]) -> dict[str, str]:
    """Digests of the program's headers that the source may include, whatever #if says. CuPy's key omits them."""
    words = "\n".join(options)
    directories = re.findall(r"^(?:-I|-isystem|--include-path)[=\s]*(.+)", words, re.MULTILINE)
    directories = [directory for directory in directories if not _is_versioned(directory)]
    forced = re.findall(r"^(?:-include|--pre-include)[=\s]+(.+)", words, re.MULTILINE)
    pending = [("", source + "".join(f"\n#include <{name}>" for name in forced))]
    digests: dict[str, str] = {}
    while pending:
        beside, text = pending.pop()
        for name in _INCLUDE.findall(text):
            if not name:
                raise client.Uncachable("a macro names a header")
            for path in (os.path.realpath(os.path.join(directory, name)) for directory in (beside, *directories)):
                if path not in digests and os.path.isfile(path):
                    content = Path(path).read_bytes()
                    digests[path] = toolchain.digest(content)
                    pending.append((os.path.dirname(path), content.decode(errors="replace")))
    return digests


def _is_versioned(directory: str) -> bool:
    """Whether the headers belong to CuPy or to the toolkit, whose versions are in the key."""
    of_toolkit = any(Path(directory, name).exists() for name in ("cuda_runtime.h", "hip/hip_runtime.h"))
    return of_toolkit or Path(directory).is_relative_to(sys.modules["cupy"].__path__[0])
