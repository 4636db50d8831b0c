"""CuPy: a back end for its kernel cache."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from . import client, toolchain
from .barrier import Call, catching, wraps
from .client import lookup

TITLE = "CuPy"

# The group is empty where a macro names the header.
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include(?:_next)?\b[ \t]*(?:[<"]([^>"\n]+))?', re.MULTILINE)


def install(compiler: Any) -> None:
    if not hasattr(compiler, "_set_kernel_cache_backend"):
        return  # before CuPy 14 there is only the directory, which `jitonce run` has isolated
    for name in ("_compile_with_cache_cuda", "_compile_with_cache_hip"):
        lookup.around("cupy", compiler, name)
    wraps("cupy", compiler._kernel_cache_backend, "load")(_load)
    wraps("cupy", compiler._kernel_cache_backend, "save")(_save)


def _load(call: Call, name: str) -> Any:
    request = lookup.current("cupy")
    if request is None:
        return call(name)
    source, options = request.argument("source"), request.argument("options")
    kernel = match[1] if (match := re.search(r"__global__\s+void\s+(\w+)", source)) else name
    parts = {"cupy": sys.modules["cupy._version"].__version__, "source, options and target": name}
    with catching(client.Uncachable, OSError) as caught:
        parts["headers"] = toolchain.digest(repr(_own_headers(source, options)))
    if caught.error is not None:
        request.bypass(kernel, str(caught.error))
        return None
    return request.load(client.Key("cupy", kernel, parts))


def _save(call: Call, name: str, cubin: bytes, source: str) -> None:
    request = lookup.current("cupy")
    if request is None:
        call(name, cubin, source)
    else:
        request.save(cubin)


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
