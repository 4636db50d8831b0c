"""orbit.py TASK: one point of a parameter sweep, the Lyapunov exponent of the logistic map."""

import math
import sys

from numba import njit

RATES = [2.8, 3.2, 3.5, 3.9]


@njit(cache=True)
def lyapunov(rate, steps):
    x, total = 0.3, 0.0
    for _ in range(steps):
        x = rate * x * (1 - x)
        total += math.log(abs(rate * (1 - 2 * x)))
    return total / steps


rate = RATES[int(sys.argv[1])]
print(f"r = {rate}: {'chaotic' if lyapunov(rate, 1_000_000) > 0 else 'regular'}")
