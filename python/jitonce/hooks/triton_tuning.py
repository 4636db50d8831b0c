"""Triton: the timings that `autotune(cache_results=True)` keeps, which would otherwise end with the run."""

from __future__ import annotations

import sys
from typing import Any

from . import client, unleased

# Kernels built on these wait for other ranks, so a rank that skipped the tuning would leave the others waiting.
_COMMUNICATING_MODULES = ("triton_dist", "nvshmem", "iris", "torch.distributed._symmetric_memory._nvshmem_triton")


def install(autotuner: Any) -> None:
    if not hasattr(autotuner, "get_cache_manager"):
        return  # this version keeps no timings, or imports the manager where we cannot reach it
    own_manager, file_manager = autotuner.get_cache_manager, sys.modules["triton.runtime.cache"].FileCacheManager

    def get_cache_manager(key: str) -> Any:
        manager = own_manager(key)
        return _Manager(manager, key) if type(manager) is file_manager and client.handles("triton") else manager

    autotuner.get_cache_manager = get_cache_manager


class _Manager:
    def __init__(self, files: Any, digest: str) -> None:
        self._files, self._digest = files, digest
        self._shared = not any(name in sys.modules for name in _COMMUNICATING_MODULES)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._files, name)

    def get_file(self, filename: str) -> Any:
        if not self._shared:
            return None
        return unleased.fetch(self._key(filename), lambda entry: self._files.put(entry, filename))

    def put(self, data: str, filename: str, binary: bool = True) -> Any:
        if self._shared:
            unleased.offer(self._key(filename), data.encode())
        return self._files.put(data, filename, binary)

    def _key(self, filename: str) -> client.Key:
        return client.Key("triton", filename, {"kernel, target and configurations": self._digest})
