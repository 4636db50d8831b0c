"""Sends `cache=True` kernels to a present, a future and a restarted worker, none of which inherits jitonce."""

import contextlib
import os
import subprocess
import sys

import numba
import numpy as np
from distributed import Client, LocalCluster

import jitonce

UNTOUCHED = dict(os.environ)


@numba.njit(cache=True)
def marked(x):
    return x.sum()


@numba.vectorize(cache=True)
def ufunc(x):
    return 2 * x


@numba.njit
def unmarked(x):
    return x[0]


def work():
    x = np.arange(1.0, 4.0)
    assert (marked(x), ufunc(x)[0], unmarked(x)) == (6, 2, 1)


def salt():
    return os.environ.get("JITONCE_SALT")


@contextlib.contextmanager
def worker(name, client):
    """On a node of its own, under a nanny that restarts it."""
    command = [sys.executable, "-m", "distributed.cli.dask_worker", client.scheduler.address, "--name", name]
    options = ["--nthreads=1", "--host=127.0.0.1", "--no-dashboard"]
    present = len(client.nthreads())
    with subprocess.Popen([*command, *options], env={**UNTOUCHED, "JITONCE_LOCAL": os.path.abspath(name)}) as nanny:
        try:
            client.wait_for_workers(present + 1)
            yield
        finally:
            nanny.terminate()


cluster = LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None)
with cluster, Client(cluster) as client, worker("present", client):
    client.register_plugin(jitonce.dask.Plugin(store="chosen", salt="first"))
    client.submit(work, workers=["present"], pure=False).result()
    with worker("future", client):
        client.submit(work, workers=["future"], pure=False).result()
    client.restart_workers(["present"], timeout=300)
    client.submit(work, workers=["present"], pure=False).result()

    client.register_plugin(jitonce.dask.Plugin(salt="second"))
    assert client.submit(salt, pure=False).result() == "second"
    client.unregister_worker_plugin("jitonce")
    assert client.submit(salt, pure=False).result() is None
print(jitonce.stats().compiles, jitonce.stats().hits)
