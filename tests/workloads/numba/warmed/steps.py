"""Four kernels of equal length. A worker, which has no script, acts out $IN_WORKER before it compiles each."""

import functools
import os
import sys
import time

import probe
from numba import njit


def make(number):
    def kernel(x):
        return x + number

    kernel.__qualname__ = f"kernel_{number}"
    return njit(kernel)


kernels = [make(number) for number in range(4)]

if sys.argv == ["jitonce-worker"]:
    for each in range(4):
        names = {"number": each, "os": os, "probe": probe, "time": time}
        probe.before_compile(f"kernel_{each}", functools.partial(exec, os.environ.get("IN_WORKER", ""), names))
