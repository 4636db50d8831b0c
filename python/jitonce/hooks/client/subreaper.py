"""Lets a process that adopts its descendants' orphans stop doing so for a moment.

`jitonce attach` may leave a new agent behind. A subreaper would adopt it, and find a child that it never started.
"""

from __future__ import annotations

from .. import barrier

_PR_SET_CHILD_SUBREAPER, _PR_GET_CHILD_SUBREAPER = 36, 37


def is_on() -> bool:
    with barrier.catching(ImportError, OSError):  # a Python may be built without ctypes, or statically
        import ctypes

        flag = ctypes.c_int()
        ctypes.CDLL(None).prctl(_PR_GET_CHILD_SUBREAPER, ctypes.byref(flag), 0, 0, 0)
        return bool(flag.value)
    return False


def turn(*, on: bool) -> None:
    import ctypes

    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(on), 0, 0, 0)
