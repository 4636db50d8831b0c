"""TorchInductor: the launch configuration that it found best for each Triton kernel."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

from .. import client
from ..barrier import Call, wraps
from ..client import unleased

# Each stage of tuning overwrites the result of the one before. Entries never change, so each stage gets its own.
_MAX_STAGES = 4

_stages: dict[str, int] = {}


def install(autotune_cache: Any) -> None:
    cache = autotune_cache.AutotuneCache

    @wraps("inductor", cache, "read_best")
    def read_best(call: Call, self: Any, *args: Any, **kwargs: Any) -> Any:
        if (path := _path(self)) and not os.path.exists(path):
            _restore(path)
        return call(self, *args, **kwargs)

    @wraps("inductor", cache, "save")
    def save(call: Call, self: Any, *args: Any, **kwargs: Any) -> None:
        call(self, *args, **kwargs)
        if (path := _path(self)) and (stage := _stages.get(path, 0)) < _MAX_STAGES and os.path.exists(path):
            _stages[path] = stage + 1
            unleased.offer(_key(path, stage), Path(path).read_bytes())


def _restore(path: str) -> None:
    for stage in range(_MAX_STAGES):
        result = unleased.fetch(_key(path, stage), bytes)
        if result is None:
            return
        sys.modules["torch._inductor.codecache"].write_atomic(path, result, make_dirs=True)
        _stages[path] = stage + 1


def _path(cache: Any) -> str:
    return cache.local_cache[1] if cache.local_cache and client.handles("inductor") else ""


def _key(path: str, stage: int) -> client.Key:
    # The file is named after the kernel's source, which names the GPU.
    parts = {"torch": sys.modules["torch"].__version__, "kernel": os.path.basename(path), "stage": str(stage)}
    return client.Key("inductor", "AutotuneCache", parts)
