"""A self-referential jitclass (Numba's own linked-list example). Nothing is edited between the steps."""

from numba import deferred_type, int64, optional
from numba.experimental import jitclass

node = deferred_type()


@jitclass([("data", int64), ("next", optional(node))])
class Node:
    def __init__(self, data, next):
        self.data = data
        self.next = next


node.define(Node.class_type.instance_type)
assert Node(2, Node(1, None)).next.data == 1
