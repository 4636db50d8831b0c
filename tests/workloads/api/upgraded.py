"""Compiles one kernel, waits for an upgrade, and compiles another. A child then needs both."""

import subprocess
import sys

import probe
from numba import njit


@njit(cache=True)
def before(x):
    return x + 1


@njit(cache=True)
def after(x):
    return x + 2


probe.check(before(1), 2)
probe.post("started")
assert probe.wait("upgraded", seconds=300)
probe.check(after(1), 3)
if len(sys.argv) == 1:
    subprocess.run([sys.executable, __file__, "child"], check=True)
