"""A cycle of three is entered at each member and through callers, and a function calls itself with other types."""

from numba import njit


@njit
def red(n):
    return 0 if n == 0 else green(n - 1)


@njit
def green(n):
    return 1 if n == 0 else blue(n - 1)


@njit
def blue(n):
    if n < 0:
        raise ValueError("negative")
    return 2 if n == 0 else red(n - 1)


@njit
def halvings(x):
    return 0 if x < 1 else 1 + halvings(x / 2)


assert njit(lambda: red(7) + halvings(8))() == 1 + 4
assert njit(lambda: blue(4))() == 0
assert (green(4), red(5), blue(3), halvings(4), halvings(2.0)) == (2, 2, 2, 3, 2)
assert [len(function.signatures) for function in (red, green, blue)] == [2, 1, 2]
try:
    red(-1)
except ValueError:
    pass
else:
    raise AssertionError("nothing was raised")
