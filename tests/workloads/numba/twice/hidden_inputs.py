"""Intrinsics take a value from places that they do not name as a global."""

import os
import sys
import threading
from pathlib import Path

from numba import njit, types
from numba.extending import intrinsic

STEP = int(sys.argv[1])
FILE = Path(os.environ["WORKDIR"], "step")
FILE.write_text(str(STEP))
LOCAL = threading.local()
LOCAL.step = STEP
os.environ["HIDDEN_STEP"] = str(STEP)


def variable(name):
    return int(os.environ[name])


def kernel_for(read):
    @intrinsic
    def reading(_):
        return types.int64(), lambda context, *_: context.get_constant(types.int64, read())

    return njit(lambda: reading())


readers = (
    lambda: int(FILE.read_text()),
    lambda: LOCAL.step,
    lambda: globals()["STEP"],
    lambda: variable("HIDDEN_STEP"),
)
assert [kernel_for(read)() for read in readers] == [STEP] * len(readers)
