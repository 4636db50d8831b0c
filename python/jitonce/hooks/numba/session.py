"""The fingerprints of one outermost compile. Everything here runs under Numba's compiler lock."""

from __future__ import annotations

from collections import defaultdict
from types import FunctionType
from typing import Any

from . import values
from .extensions import index
from .graph import Graph

_aliases: dict[str, str] = {}


class Session:
    """The program cannot change its values inside a compile, so nested compiles share one graph."""

    def __init__(self) -> None:
        self.depth = 0
        self._scanned = 0
        self._clear()

    def __enter__(self) -> None:
        self.depth += 1

    def __exit__(self, *_: object) -> None:
        self.depth -= 1
        if not self.depth:
            index.era += 1
            self._clear()

    def referenced(self, digest: str) -> list[Any]:
        """The dispatchers with this digest that fingerprinted code refers to."""
        for how, dispatcher in self.graph.visited[self._scanned :]:
            if how is values.callee:
                self._referenced[self.graph.digest((values.unit, dispatcher))].append(dispatcher)
        self._scanned = len(self.graph.visited)
        return self._referenced.get(digest, [])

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

    def _clear(self) -> None:
        self.graph = Graph(_aliases)
        self._referenced: dict[str, list[Any]] = defaultdict(list)
        self._scanned = 0


session = Session()
