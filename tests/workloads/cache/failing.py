"""failing.py [fail]: runs one kernel. With `fail`, its compile waits for the flag "fail", and then ends the program."""

import sys

import probe
from numba import njit


@njit(cache=True)
def kernel(x):
    return x + 1


def fail():
    probe.post("compiling")
    probe.wait("fail", seconds=300)
    sys.exit()


if sys.argv[1:] == ["fail"]:
    probe.before_compile("kernel", fail)
probe.check(kernel(1), 2)
