"""Names an object by the ways that lead to it from a kernel, so that another process can find its own such object.

Two processes with the same key have graphs of the same shape. A place is a number for one of its nodes, and a map is
the part of the graph that leads to the places which an entry needs. Each step in it has the child's digest, so that a
wrong turn is noticed. One place may turn out to be several equal objects in the other process, or none.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from ..keys.graph import Edge, EdgeId, Graph, edge_id

Step = tuple[int, int, str]  # the child's position among its siblings, its place, and the start of its digest
Map = tuple[dict[str, int], dict[int, list[Step]]]  # the place of each root by its name; the steps from each place

_DIGEST_LENGTH = 12


class Places:
    """All that a kernel's key covers, in the process that stores it."""

    def __init__(self, graph: Graph, roots: dict[str, Edge]) -> None:
        self._graph, self._roots = graph, roots
        self.edges = graph.reach(roots.values())
        self._by_object: dict[int, list[int]] = defaultdict(list)
        for place, (_, value) in enumerate(self.edges):
            self._by_object[id(value)].append(place)

    def of(self, value: Any) -> list[int]:
        """An object has a place for each way in which it is described."""
        return self._by_object.get(id(value), [])

    def digest(self, place: int) -> str:
        return self._graph.digest(self.edges[place])

    def map_to(self, wanted: Iterable[int]) -> Map:
        needed = list(dict.fromkeys(wanted))
        if not needed:
            return {}, {}
        numbers = {edge_id(edge): place for place, edge in enumerate(self.edges)}
        parents = defaultdict(list)
        for place, edge in enumerate(self.edges):
            for position, child in enumerate(self._graph.fingerprint(edge).children):
                parents[numbers[edge_id(child)]].append((place, position))
        steps: dict[int, list[Step]] = {place: [] for place in needed}
        for place in needed:
            digest = self.digest(place)[:_DIGEST_LENGTH]
            for parent, position in parents[place]:
                if parent not in steps:
                    needed.append(parent)
                steps.setdefault(parent, []).append((position, place, digest))
        roots = {name: numbers[edge_id(edge)] for name, edge in self._roots.items()}
        return {name: place for name, place in roots.items() if place in steps}, steps


class Found:
    """What stands at a map's places, in the process that loads."""

    def __init__(self, graph: Graph, roots: dict[str, Edge], the_map: Map) -> None:
        starts, steps = the_map
        self._steps = steps
        self._edges: dict[int, dict[EdgeId, Edge]] = defaultdict(dict)
        pending = [(place, roots[name]) for name, place in starts.items() if name in roots]
        for place, edge in pending:
            if (identity := edge_id(edge)) not in self._edges[place]:
                self._edges[place][identity] = edge
                children = graph.fingerprint(edge).children
                for position, child, digest in steps[place]:
                    if position < len(children) and graph.digest(children[position]).startswith(digest):
                        pending.append((child, children[position]))

    @cached_property
    def digests(self) -> dict[int, str]:
        """The start of each place's digest, whether or not anything stands there. Roots are left out."""
        return {place: digest for steps in self._steps.values() for _, place, digest in steps}

    def at(self, places: Iterable[int]) -> list[Any]:
        return list({id(value): value for place in places for _, value in self._edges[place].values()}.values())
