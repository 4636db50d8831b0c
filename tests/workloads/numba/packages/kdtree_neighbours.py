"""Queries a k-d tree that lives in a C++ library, from Python and from a kernel."""

import numpy as np
from numba import njit
from numba_kdtree import KDTree
import probe  # noqa: F401
from show import show

points = np.random.default_rng(0).random((200, 3))
tree = KDTree(points, leafsize=10)
show(*tree.query(points[:5], k=3)[:2], njit(lambda tree, point: tree.query(point, k=2)[0])(tree, points[:4]))
