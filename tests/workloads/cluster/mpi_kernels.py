"""mpi_kernels.py SIZE: ranks compile Numba and Loopy kernels, with a barrier after each."""

import sys

import loopy as lp
import numpy as np
import probe
import pyopencl as cl
from generations import count_generations
from mpi4py import MPI
from numba import njit

world = MPI.COMM_WORLD
assert world.size == int(sys.argv[1]), f"the world has {world.size} ranks"


@njit(cache=True)
def double(x):
    return 2 * x


@njit(cache=True)
def square(x):
    return x * x


for kernel, want in (double, 6), (square, 9):
    probe.check(world.allreduce(kernel(3)), want * world.size)
    world.Barrier()

count_generations()
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
x = np.arange(8.0)
for factor in 2, 3:
    kernel = lp.make_kernel("{[i]: 0<=i<n}", f"y[i] = {factor}*x[i]", lang_version=(2018, 2))
    _, (y,) = kernel.executor(context)(queue, x=x)
    probe.check(world.allreduce(y), factor * x * world.size)
    world.Barrier()
