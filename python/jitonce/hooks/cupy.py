"""CuPy: a back end for its kernel cache."""

from __future__ import annotations

import re
import sys
from typing import Any

from . import client, lookup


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
        kernel = re.search(r"__global__\s+void\s+(\w+)", call.arguments[0] if call.arguments else "")
        parts = {"cupy": sys.modules["cupy._version"].__version__, "source, options and target": name}
        return call.load(client.Key("cupy", kernel[1] if kernel else name, parts))

    def save(self, name: str, cubin: bytes, source: str) -> None:
        call = lookup.current("cupy")
        if call is None:
            self._own.save(name, cubin, source)
        else:
            call.save(cubin)
