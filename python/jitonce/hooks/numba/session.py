"""The fingerprints of one outermost compile. Everything here runs under Numba's compiler lock."""

from __future__ import annotations

from collections import defaultdict
from types import FunctionType
from typing import Any

from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher
from numba.np.ufunc.ufuncbuilder import UFuncDispatcher

from ..barrier import Call
from . import memos, values
from .extensions import index
from .graph import Graph

_DISPATCHERS = (Dispatcher, UFuncDispatcher)

_aliases: dict[str, str] = {}


class Session:
    """The program cannot change its values inside a compile, so nested compiles share one graph."""

    def __init__(self) -> None:
        self.is_open = False
        self._scanned = 0
        self._clear()

    def join(self, call: Call) -> None:
        """Take Numba's compiler lock, and keep the fingerprints until the outermost such call ends."""
        call.enter(global_compiler_lock)
        if not self.is_open:
            call.defer(self._close)
            self.is_open = True

    def _close(self) -> None:
        index.era += 1
        self._clear()
        self.is_open = False

    def digest(self, compiler: Any) -> str:
        """Of a function with its options, and all that it refers to."""
        edge = (values.unit, compiler)
        if not self.graph.knows(edge):
            memos.recall(self.graph, compiler)
            self.graph.digest(edge)
            memos.learn(self.graph, self._scan())
        return self.graph.digest(edge)

    def referenced(self, digest: str) -> list[Any]:
        """The dispatchers with this digest that fingerprinted code refers to."""
        if self._scanned < len(self.graph.visited):
            self._scan()
        return list(self._referenced.get(digest, {}).values())

    def look_again(self) -> Graph:
        """Today's values, forgiving what extensions did to their own state, such as filling a memo.

        A process that loads every kernel never runs that code, and must arrive at the same keys.
        """
        index.update()
        today = Graph(_aliases)
        for edge in list(self.graph.visited):
            if edge[0] is values.python and isinstance(edge[1], (FunctionType, type)):
                today.alias(edge, self.graph.digest(edge))
        return today

    def _scan(self) -> list[Any]:
        news, self._scanned = self.graph.visited[self._scanned :], len(self.graph.visited)
        found = [value for how, value in news if how is not values.unit and isinstance(value, _DISPATCHERS)]
        for dispatcher in found:
            self._referenced[self.graph.digest((values.unit, dispatcher))][id(dispatcher)] = dispatcher
        return found

    def _clear(self) -> None:
        self.graph = Graph(_aliases)
        self._referenced: dict[str, dict[int, Any]] = defaultdict(dict)
        self._scanned = 0


session = Session()
