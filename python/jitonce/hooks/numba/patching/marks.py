"""Remembers `cache=True` without touching Numba's cache directories, and keeps it through pickling."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cached_property
from typing import Any

from numba.core.caching import FunctionCache, NullCache
from numba.core.ccallback import CFunc
from numba.core.dispatcher import Dispatcher
from numba.np.ufunc import wrappers
from numba.np.ufunc.ufuncbuilder import UFuncDispatcher

from ... import client
from ..entries import live
from .wrapping import wraps

# Both marks are ignored by a process that unpickles without jitonce.
_UUID_SUFFIX = "+cache"
_ATTRIBUTE = "_jitonce_cache"


class Mark(NullCache):
    """Becomes Numba's own cache if it is used while jitonce is disabled."""

    def __init__(self, kind: Callable[[Any], Any], function: Any) -> None:
        self._kind, self._function = kind, function
        self.enabled = True

    @cached_property
    def _own(self) -> Any:
        try:
            return self._kind(self._function)
        except RuntimeError:  # it has no source file
            return NullCache()

    def __getattr__(self, name: str) -> Any:
        """Some packages look inside Numba's cache."""
        if name not in ("_cache_file", "_cache_path", "_impl", "_index_key", "_name", "_py_func"):
            raise AttributeError(name)
        return getattr(self._own, name)

    @property
    def cache_path(self) -> Any:
        return client.setting("store") if client.handles("numba") else self._own.cache_path

    def load_overload(self, signature: Any, context: Any) -> Any:
        return self._own.load_overload(signature, context) if self.enabled else None

    def save_overload(self, signature: Any, result: Any) -> None:
        # Machine code with tokens in it works only where an entry of ours says what they stand for.
        library = getattr(result, "library", result)  # the cache of a gufunc's loop is given the library itself
        if self.enabled and not live.tokens_in(library._compiled_object or b""):
            self._own.save_overload(signature, result)

    def enable(self) -> None:
        self.enabled = True

    def disable(self) -> None:
        self.enabled = False

    def flush(self) -> None:
        if not client.handles("numba"):
            self._own.flush()


def is_marked(owner: Any, cache: Any) -> bool:
    if isinstance(cache, Mark):
        return cache.enabled
    return vars(owner).get(_ATTRIBUTE, False) or (type(cache) is not NullCache and getattr(cache, "_enabled", True))


def keeps_own_cache(function: Any) -> bool:
    """PyTensor keys the functions that it generates by their graphs, and makes their symbols unique."""
    generated = getattr(sys.modules.get("pytensor.link.numba.cache"), "CACHED_SRC_FUNCTIONS", ())
    return function in generated and client.setting("mode") not in ("nocache", "recache")


def install() -> None:
    @wraps(Dispatcher, "enable_caching")
    def mark_dispatcher(_: Any, self: Any) -> None:
        self._cache = Mark(FunctionCache, self.py_func)

    @wraps(UFuncDispatcher, "enable_caching")
    def mark_ufunc(_: Any, self: Any) -> None:
        self.cache = Mark(FunctionCache, self.py_func)

    @wraps(CFunc, "enable_caching")
    def mark_cfunc(_: Any, self: Any) -> None:
        self._cache = Mark(FunctionCache, self._pyfunc)

    @wraps(wrappers, "GufWrapperCache")
    def mark_wrapper(original: Any, py_func: Any) -> Mark:
        return Mark(original, py_func)

    @wraps(Dispatcher, "_reduce_states")
    def send_dispatcher(original: Any, self: Any) -> Any:
        # Not as an attribute: unpickling compiles the declared signatures before it sets those.
        states = original(self)
        if is_marked(self, own_cache(self._cache)) and not states["uuid"].endswith(_UUID_SUFFIX):
            states["uuid"] += _UUID_SUFFIX
            self._memo[states["uuid"]] = self
        return states

    @wraps(Dispatcher, "_set_uuid")
    def receive_dispatcher(original: Any, self: Any, uuid: str) -> None:
        original(self, uuid)
        if uuid.endswith(_UUID_SUFFIX):
            setattr(self, _ATTRIBUTE, True)

    @wraps(UFuncDispatcher, "__reduce__")
    def send_ufunc(original: Any, self: Any) -> Any:
        return (*original(self), {_ATTRIBUTE: True}) if is_marked(self, own_cache(self.cache)) else original(self)


def own_cache(cache: Any) -> Any:
    """During a compile, a function's cache is replaced by one that refers to it."""
    return getattr(cache, "replaces", cache)
