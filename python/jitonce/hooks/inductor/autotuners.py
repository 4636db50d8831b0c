"""TorchInductor: moves the Triton kernels of a loaded graph into this run's directory.

A graph holds each kernel's autotuner, with the absolute path of the kernel's source. The autotuner reads and writes its
best configuration beside that file, which is in the directory of the run that compiled the graph.
"""

from __future__ import annotations

import os
import sys
from pathlib import PurePath
from typing import Any

from .. import client
from ..barrier import Call, wraps


def install(heuristics: Any) -> None:
    if not hasattr(heuristics.CachingAutotuner, "recheck_autotune_cache"):
        return  # before torch 2.8, graphs hold no autotuners

    @wraps("inductor", heuristics.CachingAutotuner, "recheck_autotune_cache")
    def recheck(call: Call, self: Any, /, *args: Any, **kwargs: Any) -> Any:
        """This is the first that torch asks of an autotuner that it has loaded."""
        if client.handles("inductor"):
            self.filename = self.filename and _in_this_run(self.filename)
            cache: Any = getattr(self.save_cache_hook, "__self__", None)
            if getattr(cache, "local_cache", None):
                cache.local_cache = cache.local_cache[0], _in_this_run(cache.local_cache[1])
        return call(self, *args, **kwargs)


def _in_this_run(path: str) -> str:
    """Inductor keeps each of these files one folder down."""
    directory = sys.modules["torch._inductor.runtime.cache_dir_utils"].cache_dir()
    return path if path.startswith(directory + os.sep) else os.path.join(directory, *PurePath(path).parts[-2:])
