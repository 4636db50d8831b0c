"""Digests of object graphs that are the same in every process, whichever node is asked first."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from ...client import Uncachable

# An object, and the function that describes it: one object can matter in several ways.
Edge = tuple[Callable[[Any], "Node"], Any]
EdgeId = tuple[Callable[[Any], "Node"], int]

MAX_NODES = 500_000


class Node(NamedTuple):
    """The description of one object."""

    label: str
    edges: Sequence[Edge] = ()
    ordered: bool = True
    code: int = 0  # for a function, a hash of its code alone


class Fingerprint(NamedTuple):
    """Of one object and all that it leads to."""

    digest: str
    code: int  # the sum of Node.code, which changes with an edit but not with the program's data
    children: Sequence[Edge]  # in an order that is the same wherever the digest is


def digest_of(*texts: str) -> str:
    return sha256("\0".join(texts).encode(errors="surrogatepass")).hexdigest()[:32]


def edge_id(edge: Edge) -> EdgeId:
    return edge[0], id(edge[1])


class Graph:
    """Remembers every fingerprint, so it is good only while the program's values stand still."""

    def __init__(self, aliases: dict[str, str]) -> None:
        self._aliases = aliases
        self._known: dict[EdgeId, Fingerprint] = {}
        self.visited: list[Edge] = []  # children first; holding the objects keeps their ids unique
        self.memos: dict[int, Any] = {}  # by the id of a Dispatcher; memos.py fills it

    def knows(self, edge: Edge) -> bool:
        return edge_id(edge) in self._known

    def fingerprint(self, edge: Edge) -> Fingerprint:
        identity = (edge[0], id(edge[1]))
        if identity not in self._known:
            self._walk(edge)
        return self._known[identity]

    def digest(self, edge: Edge) -> str:
        return self.fingerprint(edge).digest

    def reach(self, roots: Iterable[Edge]) -> list[Edge]:
        """The roots and all that they lead to, nearest first."""
        found = list({edge_id(root): root for root in roots}.values())
        seen = set(map(edge_id, found))
        for edge in found:
            for child in self.fingerprint(edge).children:
                if (identity := (child[0], id(child[1]))) not in seen:
                    seen.add(identity)
                    found.append(child)
        return found

    def confirms(self, edge: Edge, node: Node) -> bool:
        """Whether the edge's digest is that of this description."""
        return all(map(self.knows, node.edges)) and self._colour(node, {}) == self.digest(edge)

    def adopt(self, fingerprints: Iterable[tuple[Edge, Fingerprint]]) -> None:
        for edge, fingerprint in fingerprints:
            self.visited.append(edge)
            self._known[edge_id(edge)] = fingerprint

    def alias(self, edge: Edge, digest: str) -> None:
        """From now on, and in every later graph, what the edge leads to at present counts as `digest`."""
        present = self.fingerprint(edge)
        if present.digest != digest:
            self._aliases[present.digest] = digest
            self._known[edge_id(edge)] = present._replace(digest=digest)

    def _walk(self, root: Edge) -> None:
        """Tarjan's strongly connected components, without recursion."""
        found: list[tuple[EdgeId, Edge, Node]] = []
        position: dict[EdgeId, int] = {}
        lowest: list[int] = []
        path: list[tuple[int, Iterator[Edge]]] = []

        def enter(identity: EdgeId, edge: Edge) -> None:
            if len(self.visited) + len(found) > MAX_NODES:
                raise Uncachable("it refers to too much data to fingerprint")
            try:
                node = edge[0](edge[1])
            except Uncachable as error:
                vars(error).setdefault("path", [*(found[step][1] for step, _ in path), edge])  # for sites.culprit
                raise
            position[identity] = len(found)
            lowest.append(len(found))
            path.append((len(found), iter(node.edges)))
            found.append((identity, edge, node))

        enter(edge_id(root), root)
        while path:
            here, edges = path[-1]
            for edge in edges:
                identity = (edge[0], id(edge[1]))
                if identity in self._known:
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

    def _finish(self, component: list[tuple[EdgeId, Edge, Node]]) -> None:
        colours = {identity: self._colour(node, {}) for identity, _, node in component}
        if len(component) > 1:
            # Members of a cycle take on their neighbours' colours until that tells no more of them apart.
            count = 0
            while count < (count := len(set(colours.values()))):
                colours = {identity: self._colour(node, colours) for identity, _, node in component}
            cycle = digest_of(*sorted(colours.values()))
            colours = {identity: digest_of(colour, cycle) for identity, colour in colours.items()}
        code = 0
        for _, edge, node in component:
            self.visited.append(edge)
            code += node.code + sum(child.code for child in map(self._known.get, map(edge_id, node.edges)) if child)
        finished = {}
        for identity, _, node in component:
            children = node.edges if node.ordered else sorted(node.edges, key=lambda edge: self._of(edge, colours))
            digest = self._aliases.get(colours[identity], colours[identity])
            finished[identity] = Fingerprint(digest, code % 2**64, children)
        self._known.update(finished)  # in one step, so that an interruption never leaves half of a cycle

    def _colour(self, node: Node, cycle: dict[EdgeId, str]) -> str:
        children = [self._of(edge, cycle) for edge in node.edges]
        return digest_of(str(len(children)), *(children if node.ordered else sorted(children)), node.label)

    def _of(self, edge: Edge, cycle: dict[EdgeId, str]) -> str:
        """The digest of a child, which may be a member of the cycle that is being worked out."""
        identity = (edge[0], id(edge[1]))
        return self._known[identity].digest if identity in self._known else cycle.get(identity, "")
