"""Triton: the timings that `autotune(cache_results=True)` keeps, which would otherwise end with the run."""

from __future__ import annotations

import sys
from typing import Any

from .. import client
from ..barrier import Call, wraps
from ..client import unleased
from . import kept

# Kernels built on these wait for other ranks, so a rank that skipped the tuning would leave the others waiting.
_COMMUNICATING_MODULES = ("triton_dist", "nvshmem", "iris", "torch.distributed._symmetric_memory._nvshmem_triton")


def install(autotuner: Any) -> None:
    if not hasattr(autotuner, "get_cache_manager"):
        return  # this version keeps no timings, or imports the manager where we cannot reach it
    file_manager = sys.modules["triton.runtime.cache"].FileCacheManager

    @wraps("triton", autotuner, "get_cache_manager")
    def get_cache_manager(call: Call, key: str) -> Any:
        manager = call(key)
        if type(manager) is file_manager and client.handles("triton"):
            _share(manager, key)
        return manager


def _share(manager: Any, digest: str) -> None:
    own_put = manager.put
    shared = not any(name in sys.modules for name in _COMMUNICATING_MODULES)

    def key(filename: str) -> client.Key:
        return client.Key("triton", filename, {"kernel, target and configurations": digest})

    @wraps("triton", manager, "get_file")
    def get_file(call: Call, filename: str) -> Any:
        if not shared:
            return None
        path = unleased.fetch(key(filename), lambda entry: own_put(entry, filename))
        if path is None and (timings := kept.file(manager, filename)):
            return call(filename) or own_put(timings, filename)
        return path

    @wraps("triton", manager, "put")
    def put(call: Call, data: str, filename: str, *args: Any, **kwargs: Any) -> Any:
        if shared:
            unleased.offer(key(filename), data.encode())
        return call(data, filename, *args, **kwargs)
