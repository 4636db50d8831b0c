"""Carries a kernel's digest from one compile to the next, for as long as all that it read stands still.

Without this, compiling a call graph from the bottom up would describe each kernel once for every kernel above it.
A memo is checked by identity: each global, cell and attribute that the kernel reads must still be the same object.
Making one costs as much as describing the kernel, so it is made only when the kernel is described a second time.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from itertools import chain, starmap
from typing import Any

from numba.core.dispatcher import Dispatcher

from . import values
from .bytecode import summarise
from .graph import Edge, Fingerprint, Graph
from .references import Read, reads

_ATTRIBUTE = "_jitonce_memo"


class Memo:
    """What one Dispatcher's digests came from."""

    def __init__(self, dispatcher: Any) -> None:
        self.dispatcher = dispatcher
        self.items, self.attributes = reads(dispatcher.py_func)
        self.attributes += [(dispatcher, "py_func", None), (dispatcher, "_can_compile", None)]
        self.item_values = list(_items(self.items))
        self.attribute_values = list(_attributes(self.attributes))
        self.tables = [dispatcher.targetoptions, dispatcher.locals]
        self.tables += [] if dispatcher._can_compile else [dispatcher.overloads]
        self.table_copies = [table.copy() for table in self.tables]
        self.own: list[tuple[Edge, Fingerprint]] = []
        self.others: list[tuple[Edge, str]] = []  # values that can change in place are fingerprinted every time
        self.reach: tuple[Memo, ...] = ()  # of every kernel below it, and itself


def recall(graph: Graph, compiler: Any) -> None:
    """Give the graph the digests of the kernels below this one."""
    reach = _merge(_nearest_memos(graph, compiler))

    def each(field: str) -> Iterator[Any]:
        return chain.from_iterable(map(operator.attrgetter(field), reach))

    try:
        unchanged = (
            all(map(operator.is_, _items(each("items")), each("item_values")))
            and all(map(operator.is_, _attributes(each("attributes")), each("attribute_values")))
            and all(map(operator.eq, each("tables"), each("table_copies")))
        )
    except ValueError:  # a closure's cell has been emptied
        return
    if unchanged and all(graph.digest(edge) == digest for edge, digest in each("others")):
        for memo in reach:
            if id(memo.dispatcher) not in graph.memos:
                graph.memos[id(memo.dispatcher)] = memo
                graph.adopt(memo.own)


def learn(graph: Graph, dispatchers: Iterable[Any]) -> None:
    """Keep the digests of dispatchers that the graph knows. Callees must come before their callers."""
    for dispatcher in {id(each): each for each in dispatchers}.values():
        if _ATTRIBUTE not in vars(dispatcher):
            vars(dispatcher)[_ATTRIBUTE] = None
        elif id(dispatcher) not in graph.memos and graph.knows((values.constant, dispatcher)):
            graph.memos[id(dispatcher)] = vars(dispatcher)[_ATTRIBUTE] = _new_memo(graph, dispatcher)


def _nearest_memos(graph: Graph, compiler: Any) -> Iterator[Memo]:
    """A callee that has been described only once has no memo yet, but its own callees may."""
    callers = [compiler]
    for caller in callers:
        for edge in values.unit(caller).edges:
            callee = edge[1]
            if isinstance(callee, Dispatcher) and _ATTRIBUTE in vars(callee) and not graph.knows(edge):
                if memo := vars(callee)[_ATTRIBUTE]:
                    yield memo
                elif caller is compiler and callee is not compiler:
                    callers.append(callee)


def _new_memo(graph: Graph, dispatcher: Any) -> Memo | None:
    if not isinstance(dispatcher, Dispatcher) or summarise(dispatcher.py_func.__code__).imports:
        return None
    try:
        memo = Memo(dispatcher)
    except ValueError:  # a closure's cell is still empty
        return None
    below = []
    for edge in ((values.unit, dispatcher), (values.constant, dispatcher)):
        node = edge[0](dispatcher)
        if not graph.confirms(edge, node):  # it is recursive, or another thread has just changed something
            return None
        memo.own.append((edge, graph.fingerprint(edge)))
        for child in node.edges:
            if child[0] is values.constant and (callee := graph.memos.get(id(child[1]))):
                below.append(callee)
            elif child[1] is not dispatcher:
                memo.others.append((child, graph.digest(child)))
    memo.reach = (*_merge(below), memo)
    return memo


def _merge(memos: Iterable[Memo]) -> list[Memo]:
    return list(dict.fromkeys(chain.from_iterable(memo.reach for memo in memos)))


def _items(found: Iterable[Read]) -> Iterator[Any]:
    return starmap(dict.get, found)


def _attributes(found: Iterable[Read]) -> Iterator[Any]:
    return starmap(getattr, found)
