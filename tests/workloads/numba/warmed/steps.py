"""Four kernels of equal length. A worker, which has no script, acts out $IN_WORKER before it compiles the last."""

import os
import sys

import probe
from numba import njit


def make(number):
    def kernel(x):
        return x + number

    kernel.__qualname__ = f"kernel_{number}"
    return njit(kernel)


kernels = [make(number) for number in range(4)]

if sys.argv == ["jitonce-worker"]:
    probe.before_compile("kernel_3", lambda: exec(os.environ.get("IN_WORKER", "")))
