"""Intrinsics take a value from places that they do not name as a global."""

import os
import sys
import threading
from pathlib import Path
from types import ModuleType

from numba import njit, types
from numba.extending import intrinsic

STEP = int(sys.argv[1])
FILE = Path(os.environ["WORKDIR"], "step")
FILE.write_text(str(STEP))
LOCAL = threading.local()
LOCAL.step = STEP
os.environ["HIDDEN_STEP"] = str(STEP)


sys.modules["in_memory"] = ModuleType("in_memory")
sys.modules["in_memory"].step = STEP


def imported():
    from in_memory import step

    return step


def variable(name):
    return int(os.environ[name])


def kernel_for(read):
    @intrinsic
    def reading(_):
        return types.int64(), lambda context, *_: context.get_constant(types.int64, read())

    return njit(lambda: reading())


readers = (
    imported,
    lambda: int(FILE.read_text()),
    lambda: LOCAL.step,
    lambda: globals()["STEP"],
    lambda: variable("HIDDEN_STEP"),
)
assert [kernel_for(read)() for read in readers] == [STEP] * len(readers)
