"""workers.py threads|fork|spawn|forkserver|send|receive: kernels that are first called away from the main thread."""

import multiprocessing
import pickle
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import probe
from numba import guvectorize, njit, vectorize

CELL = """
OFFSET = 1

@njit(cache=True)
def inner(x):
    return x + OFFSET

@njit("f8(f8)", cache=True)
def declared(x):
    return inner(x)

@vectorize(cache=True)
def elementwise(x):
    return x + OFFSET

@guvectorize(["void(f8[:], f8[:])"], "(n)->()", cache=True)
def rowwise(x, out):
    out[0] = x[0] + OFFSET

def work():
    return declared(1.0) + inner(1) + elementwise(1.0) + rowwise(np.ones(1))
"""


class Negative(Exception):
    pass


@njit(cache=True)
def checked(x):
    if x < 0:
        raise Negative
    return x


@njit(cache=True)
def double(x):
    return 2 * checked(x)


def work(x):
    try:
        return double(x)
    except Negative:
        return 0


if __name__ == "__main__":
    way = sys.argv[1]
    parcel = probe.WORKDIR / "parcel"
    if way == "send":
        import cloudpickle

        cell = {"__name__": "__main__", "njit": njit, "vectorize": vectorize, "guvectorize": guvectorize, "np": np}
        exec(compile(CELL, probe.WORKDIR / "cell.py", "exec"), cell)
        parcel.write_bytes(cloudpickle.dumps(cell["work"]))
    elif way == "receive":
        probe.check(pickle.loads(parcel.read_bytes())(), 8)
    else:
        pool = ThreadPoolExecutor(4) if way == "threads" else ProcessPoolExecutor(2, multiprocessing.get_context(way))
        with pool:
            probe.check(list(pool.map(work, [1, -1, 1.5, -1.5] * 2)), [2, 0, 3, 0] * 2)
