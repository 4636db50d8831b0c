"""Two kernels with one key work on different objects. Fails if they share any, or if step 2 compiles."""

import sys

from numba import jit, njit, objmode


def make():
    class Refused(Exception):
        pass

    log = []

    @njit
    def kernel(x):
        with objmode():
            log.append(x)
        raise Refused

    return kernel, Refused, log, jit(forceobj=True)(lambda: log)


for number in range(3):
    kernel, refused, log, get_log = make()
    try:
        kernel(number)
    except refused:
        pass
    assert log == [number] and get_log() is log
    assert sys.argv[1] == "1" or (kernel.stats.cache_hits and get_log.stats.cache_hits), "compiled again"
