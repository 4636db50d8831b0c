"""Tables that keep nothing alive. A worker that makes functions for days must be able to free them again."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class ByIdentity(Generic[T]):
    """A value for each object, for as long as the object lives. The value must not refer to the object.

    An object that allows no weak reference is kept.
    weakref.WeakKeyDictionary compares by equality, but equal code objects and equal Numba types can differ in what
    matters here, and are slow to hash.
    """

    def __init__(self) -> None:
        self._items: dict[int, tuple[Callable[[], Any], T]] = {}

    def get(self, key: Any) -> T | None:
        item = self._items.get(id(key))
        return None if item is None else item[1]

    def setdefault(self, key: Any, value: T) -> T:
        # The callback runs no Python code, so a signal handler's exception cannot be raised in it and get lost.
        forget = functools.partial(self._items.pop, id(key))
        reference = weakref.ref(key, forget) if type(key).__weakrefoffset__ else lambda: key
        return self._items.setdefault(id(key), (reference, value))[1]

    def objects(self) -> list[Any]:
        return [key for reference, _ in list(self._items.values()) if (key := reference()) is not None]
