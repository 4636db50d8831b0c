"""Digests of object graphs that are the same in every process, whichever node is asked first."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from ..client import Uncachable

# An object, and the function that describes it: one object can matter in several ways.
Edge = tuple[Callable[[Any], "Node"], Any]
_Id = tuple[Callable[[Any], "Node"], int]

_MAX_NODES = 500_000


class Node(NamedTuple):
    label: str
    edges: Sequence[Edge] = ()
    ordered: bool = True


def digest_of(*texts: str) -> str:
    return sha256("\0".join(texts).encode(errors="surrogatepass")).hexdigest()[:32]


class Graph:
    """Remembers every digest, so it is good only while the program's values stand still."""

    def __init__(self, aliases: dict[str, str]) -> None:
        self._aliases = aliases
        self._digests: dict[_Id, str] = {}
        self.visited: list[Edge] = []  # children first; holding the objects keeps their ids unique
        self.memos: dict[int, Any] = {}  # by the id of a Dispatcher; memos.py fills it

    def knows(self, edge: Edge) -> bool:
        return (edge[0], id(edge[1])) in self._digests

    def confirms(self, edge: Edge, node: Node) -> bool:
        """Whether the edge's digest is that of this description."""
        return all(map(self.knows, node.edges)) and self._colour(node, {}) == self.digest(edge)

    def adopt(self, digests: Iterable[tuple[Edge, str]]) -> None:
        for edge, digest in digests:
            self._digests[edge[0], id(edge[1])] = digest
            self.visited.append(edge)

    def digest(self, edge: Edge) -> str:
        identity = (edge[0], id(edge[1]))
        if identity not in self._digests:
            self._walk(edge)
        return self._digests[identity]

    def alias(self, edge: Edge, digest: str) -> None:
        """From now on, what the edge leads to today counts as `digest`."""
        today = self.digest(edge)
        if today != digest:
            self._aliases[today] = self._digests[edge[0], id(edge[1])] = digest

    def _walk(self, root: Edge) -> None:
        """Tarjan's strongly connected components, without recursion."""
        found: list[tuple[_Id, Edge, Node]] = []
        position: dict[_Id, int] = {}
        lowest: list[int] = []
        path: list[tuple[int, Iterator[Edge]]] = []

        def enter(identity: _Id, edge: Edge) -> None:
            if len(self.visited) + len(found) > _MAX_NODES:
                raise Uncachable("it refers to too much data to fingerprint")
            node = edge[0](edge[1])
            position[identity] = len(found)
            lowest.append(len(found))
            path.append((len(found), iter(node.edges)))
            found.append((identity, edge, node))

        enter((root[0], id(root[1])), root)
        while path:
            here, edges = path[-1]
            for edge in edges:
                identity = (edge[0], id(edge[1]))
                if identity in self._digests:
                    continue
                if identity not in position:
                    enter(identity, edge)
                    break
                lowest[here] = min(lowest[here], position[identity])
            else:
                path.pop()
                if lowest[here] == here:
                    self._finish(found[here:])
                    del found[here:], lowest[here:]
                else:
                    parent = path[-1][0]
                    lowest[parent] = min(lowest[parent], lowest[here])

    def _finish(self, component: list[tuple[_Id, Edge, Node]]) -> None:
        colours = {identity: self._colour(node, {}) for identity, _, node in component}
        if len(component) > 1:
            # Members of a cycle take on their neighbours' colours until that tells no more of them apart.
            count = 0
            while count < (count := len(set(colours.values()))):
                colours = {identity: self._colour(node, colours) for identity, _, node in component}
            cycle = digest_of(*sorted(colours.values()))
            colours = {identity: digest_of(colour, cycle) for identity, colour in colours.items()}
        for identity, edge, _ in component:
            self._digests[identity] = self._aliases.get(colours[identity], colours[identity])
            self.visited.append(edge)

    def _colour(self, node: Node, cycle: dict[_Id, str]) -> str:
        known = self._digests
        children = [known.get((how, id(value))) or cycle.get((how, id(value)), "") for how, value in node.edges]
        return digest_of(str(len(children)), *(children if node.ordered else sorted(children)), node.label)
