"""An object-mode block with a comprehension and a loop. On Numba 0.59 its entry loads, and then fails at the call."""

import fractions

import numba


@numba.njit
def count():
    with numba.objmode(n="int64"):
        names = {}
        names.update(dict.fromkeys(range(4), "part"))
        half = fractions.Fraction(1, 2)
        parts = []
        for _ in range(half.denominator):
            parts.append(half.numerator)
        n = len(parts) + len(names)
    return n


assert count() == 6
