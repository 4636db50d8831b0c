"""Gives this process its own cache for the CUDA driver, once it imports a package that may start one."""

from __future__ import annotations

import os
from types import ModuleType

from . import client


def install(module: ModuleType) -> None:
    if client.handles("cuda"):
        reply = client.call("cuda-start", {"path": os.environ.get("CUDA_CACHE_PATH", "")})
        if reply.get("directory"):
            os.environ["CUDA_CACHE_PATH"] = reply["directory"]
