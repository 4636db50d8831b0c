"""PyCUDA fails if its cache directory is missing, as it is on a node that only inherited the variable."""

import os
from types import ModuleType

from . import environment


def install(_: ModuleType) -> None:
    if directory := environment.get("PYCUDA_CACHE_DIR"):
        os.makedirs(directory, mode=0o700, exist_ok=True)
