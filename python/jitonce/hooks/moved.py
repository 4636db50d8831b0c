"""The cache variables that `jitonce run` has pointed at the node, and how to give them back.

vLLM and SGLang keep the kernels of a model in one directory, which people bake into images or mount. They take a
variable that is already set for the user's choice, and would pass over that directory. So `install` runs as they are
imported, and puts back what the user had.
"""

from __future__ import annotations

import os
from types import ModuleType

from . import client, environment

TITLE = "vLLM and SGLang"

_RUNTIMES = {"TRITON_CACHE_DIR": "triton", "TORCHINDUCTOR_CACHE_DIR": "inductor", "CUDA_CACHE_PATH": "cuda"}


def install(server: ModuleType) -> None:
    # vLLM sets Inductor's variable whatever it holds, and leaves the driver's alone.
    for variable in ["TRITON_CACHE_DIR"] if server.__name__ == "vllm" else _RUNTIMES:
        compiles_anew = client.setting("mode") in ("nocache", "recache") or client.setting("salt")
        if client.handles(_RUNTIMES[variable]) and not compiles_anew and is_ours(os.environ.get(variable, "")):
            if users := users_value(variable):
                os.environ[variable] = users
            else:
                del os.environ[variable]


def is_ours(path: str) -> bool:
    """Whether a path is in jitonce's scratch directory."""
    scratch = os.path.dirname(os.path.dirname(environment.get("JITONCE_INTERNAL_PRIVATE", "")))
    return bool(scratch) and path.startswith(scratch + os.sep)


def users_value(variable: str) -> str:
    """What the variable held before the run; empty if nothing."""
    return environment.get(f"JITONCE_INTERNAL_USERS_{variable}", "")
