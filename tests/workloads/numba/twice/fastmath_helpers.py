"""Step 1 also runs an unrelated fastmath kernel first. Step 2 has no fastmath at all, and must divide exactly."""

import sys
import numpy as np
from numba import njit

if sys.argv[1] == "1":
    njit(fastmath=True)(lambda a, b: a / b)(1j, 2j)


@njit
def divide(a, b):
    return a / b


rng = np.random.default_rng(0)
pairs = (rng.random((200, 2)) + 1j * rng.random((200, 2))).tolist()
got = [divide(a, b) for a, b in pairs]
if sys.argv[1] == "2":
    fresh = njit(lambda a, b: (a / b, "never compiled before"))
    wrong = sum(x != fresh(a, b)[0] for x, (a, b) in zip(got, pairs))
    try:
        nan = divide(1j, complex(np.nan, 0))
    except ZeroDivisionError as error:
        nan = error
    assert not wrong and nan != nan, f"{wrong} of 200 quotients differ; 1j / nan gives {nan!r}"
