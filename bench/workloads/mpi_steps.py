"""MPI ranks that call the kernels of a module one after another, and sum up each result."""

import numpy as np
import signal_kernels
from mpi4py import MPI

x = np.linspace(0, 1, 50) + MPI.COMM_WORLD.rank
totals = [MPI.COMM_WORLD.allreduce(kernel(x)) for kernel in signal_kernels.ALL]
if MPI.COMM_WORLD.rank == 0:
    print(totals)
