"""tbb_variants.py CASE: other ways into tbb_fork.py's deadlock. It prints what MKL and OpenMP are set to."""

import ctypes
import os
import subprocess
import sys

import numba
import numpy as np
import scipy.linalg  # noqa: F401 - a cached kernel's BLAS


@numba.njit(parallel=True, cache=True)
def corner_sum(a):
    total = 0.0
    for _ in numba.prange(64):
        total += np.dot(a, a)[0, 0]
    return total


def fork():
    if os.fork() == 0:
        os._exit(0)
    os.wait()


def command():
    subprocess.run(["true"], check=True)


def testing():
    import numpy.testing  # noqa: F401 - NumPy 1.25 runs lscpu here


def nothing():
    pass


before = dict(os.environ)
assert corner_sum(np.ones((200, 200))) == 64 * 200
assert numba.threading_layer() == "tbb"
{case.__name__: case for case in (fork, command, testing, nothing)}[sys.argv[1]]()
assert corner_sum(np.ones((200, 200))) == 64 * 200
assert before == os.environ
mkl = ctypes.CDLL(os.path.join(sys.prefix, "lib", "libblas.so.3"))
print("threads", mkl.MKL_Get_Max_Threads(), numba.get_num_threads(), "cores", len(os.sched_getaffinity(0)))
print("loaded" if corner_sum.stats.cache_hits else "compiled")
