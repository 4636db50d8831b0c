"""Rank 0 is 8 seconds late for a barrier, where the others spin. Needs MPICH."""

import ctypes
import time

WORLD = 0x44000000

mpi = ctypes.CDLL("libmpich.so.12")
rank, size = ctypes.c_int(), ctypes.c_int()
mpi.MPI_Init(None, None)
mpi.MPI_Comm_rank(WORLD, ctypes.byref(rank))
mpi.MPI_Comm_size(WORLD, ctypes.byref(size))
if rank.value == 0:
    time.sleep(8)
mpi.MPI_Barrier(WORLD)
if rank.value == 0:
    print(size.value, "ranks")
mpi.MPI_Finalize()
