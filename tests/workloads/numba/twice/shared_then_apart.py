"""Two closure variables are one list in step 1, and two equal lists in step 2."""

import sys

from numba import njit, objmode


def make(first, second):
    @njit
    def kernel():
        with objmode():
            first.append(1)
            second.append(2)

    return kernel


first = []
second = first if sys.argv[1] == "1" else []
make(first, second)()
assert (first, second) == (([1, 2], [1, 2]) if first is second else ([1], [2]))
