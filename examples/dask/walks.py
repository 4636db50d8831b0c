"""walks.py [--slurm]: random walks on Dask's workers, with a kernel that only this script defines."""

import sys

import jitonce
import jitonce.dask
import numpy as np
from distributed import Client, LocalCluster
from numba import njit

WORKERS = 2


@njit(cache=True)
def steps_to_escape(seed, distance):
    np.random.seed(seed)
    position = steps = 0
    while abs(position) < distance:
        position += 1 if np.random.random() < 0.5 else -1
        steps += 1
    return steps


def start_cluster():
    if "--slurm" not in sys.argv:
        return LocalCluster(n_workers=WORKERS, threads_per_worker=1, dashboard_address=None)
    from dask_jobqueue import SLURMCluster

    return SLURMCluster(n_workers=WORKERS, cores=1, memory="1GB", scheduler_options={"dashboard": False})


if __name__ == "__main__":
    with start_cluster() as cluster, Client(cluster) as client:
        client.register_plugin(jitonce.dask.Plugin())
        client.wait_for_workers(WORKERS)
        walks = client.gather(client.map(steps_to_escape, range(100), distance=100))
    print(f"mean steps: {np.mean(walks)}")
    print(jitonce.stats())
