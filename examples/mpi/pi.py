"""mpirun -n 4 jitonce run python pi.py: one rank compiles the kernel, and the others load it."""

from mpi4py import MPI
from numba import njit

STEPS = 10_000_000


@njit(cache=True)
def share_of_pi(rank, ranks):
    total = 0.0
    for step in range(rank, STEPS, ranks):
        x = (step + 0.5) / STEPS
        total += 4 / (1 + x * x)
    return total / STEPS


world = MPI.COMM_WORLD
pi = world.reduce(share_of_pi(world.rank, world.size))
if world.rank == 0:
    print(f"pi = {pi:.10f} on {world.size} ranks")
