"""A callee keeps the classes that it had when its caller was compiled, and so does Numba's helper for getattr."""

import sys
from types import ModuleType

from numba import njit


class First(Exception):
    pass


Error = First


@njit
def check(x):
    if x < 0:
        raise Error
    return x


assert njit(lambda x: check(x))(1) == 1
Error = KeyError
try:
    check(-1)
except First:
    pass

settings = sys.modules["settings"] = ModuleType("settings")
settings.K = 1
shifted = njit(lambda x: x + getattr(settings, "K"))  # noqa: B009 - it is the subject
assert shifted(1) == 2
settings.K = 5
assert shifted(1.0) == 2
