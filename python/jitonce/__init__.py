"""Compile each JIT kernel once for the whole cluster.

    import jitonce
    jitonce.enable(store="/scratch/me/jitonce")

Importing this package changes nothing, and imports neither Numba nor Dask.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from ._explain import Explanation, explain
from ._stats import Stats, stats
from ._switch import disable, enable

__all__ = ["Explanation", "Stats", "disable", "enable", "explain", "stats"]


def load_ipython_extension(_shell: object) -> None:
    """IPython calls this for `%load_ext jitonce`."""
    enable()


def unload_ipython_extension(_shell: object) -> None:
    disable()


if TYPE_CHECKING:
    from . import dask as dask

    __version__: str
else:

    def __getattr__(name: str) -> object:
        if name == "dask":
            return importlib.import_module(".dask", __name__)
        if name == "__version__":
            return importlib.import_module("importlib.metadata").version(__name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
