"""The fingerprints of one outermost compile. Everything here runs under Numba's compiler lock."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from types import FrameType, FunctionType
from typing import Any

from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher

from ...barrier import Call
from . import memos, values
from .extensions import index
from .graph import Edge, Graph, edge_id
from .names import HOOKS, is_toolchain

_aliases: dict[str, str] = {}


class Session:
    """The compiles that Numba nests in one another share a graph, since values stand still between them."""

    def __init__(self) -> None:
        self.is_open = False
        self.is_caching = False  # whether a function that is being compiled is to be stored
        self.graph = Graph(_aliases)
        self._learnt = 0  # how many of the graph's objects have been offered to `memos`

    def join(self, call: Call) -> bool:
        """Take the compiler lock, and keep fingerprints until the outermost call ends. Say if this is that call."""
        call.enter(global_compiler_lock)
        if self.is_open:
            if _is_called_by_program():  # a signal handler, say, which may have changed any value
                call.replace(self, "graph", Graph(_aliases))
                call.replace(self, "_learnt", 0)
            return False
        call.defer(self._close)
        self.is_open = True
        return True

    def digest(self, compiler: Any) -> str:
        """Of a function with its options, and all that it refers to."""
        edge = (values.unit, compiler)
        if not self.graph.knows(edge):
            memos.recall(self.graph, compiler)
            self.graph.digest(edge)
            news, self._learnt = self.graph.visited[self._learnt :], len(self.graph.visited)
            memos.learn(self.graph, [value for _, value in news if isinstance(value, Dispatcher)])
        return self.graph.digest(edge)

    def look_again(self, roots: Iterable[Edge] | None = None) -> Graph:
        """Start a new graph after a compile, to find out whether an input changed while it ran.

        An extension may have changed its own state as it ran, for instance by filling a memo. It keeps its earlier
        digest, because a process that only loads never runs it, and must arrive at the same keys.
        A nested compile gives its `roots`, so that it need not look at the extensions of all the compiles around it.
        """
        index.update()
        graph = Graph(_aliases)
        wanted = None if roots is None else set(map(edge_id, self.graph.reach(roots)))
        for edge in list(self.graph.visited):
            is_code = edge[0] is values.python and isinstance(edge[1], (FunctionType, type))
            if is_code and (wanted is None or edge_id(edge) in wanted):
                graph.alias(edge, self.graph.digest(edge))
        return graph

    def _close(self) -> None:
        index.era += 1
        self.graph, self._learnt, self.is_open = Graph(_aliases), 0, False


def _is_called_by_program() -> bool:
    """Whether any of the program's code stands between this hook and the next one up the stack."""
    frame: FrameType | None = sys._getframe()
    has_left_hooks = False
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if not is_toolchain(module):
            return True
        if not module.startswith(HOOKS):
            has_left_hooks = True
        elif has_left_hooks:
            break
        frame = frame.f_back
    return False


session = Session()
