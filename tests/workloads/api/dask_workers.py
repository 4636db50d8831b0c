"""Sends `cache=True` kernels to a present, a future and a restarted worker, none of which inherits jitonce."""

import asyncio
import os

import numba
import numpy as np
from distributed import Client, Nanny, Scheduler

import jitonce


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


async def main():
    def nanny(name):
        blank = dict.fromkeys((variable for variable in os.environ if variable not in untouched), "")
        env = {**untouched, **blank, "JITONCE_LOCAL": os.path.abspath(name)}
        return Nanny(scheduler.address, name=name, nthreads=1, env=env, host="127.0.0.1", dashboard=False)

    untouched = dict(os.environ)
    async with (
        Scheduler(host="127.0.0.1", port=0, dashboard=False, dashboard_address="127.0.0.1:0") as scheduler,
        Client(scheduler.address, asynchronous=True) as client,
        nanny("present"),
    ):
        await client.register_plugin(jitonce.dask.Plugin(store="chosen", salt="first"))
        await client.submit(work, workers=["present"], pure=False)
        async with nanny("future"):
            await client.submit(work, workers=["future"], pure=False)
        await client.restart()
        await client.submit(work, workers=["present"], pure=False)

        await client.register_plugin(jitonce.dask.Plugin(salt="second"))
        assert await client.submit(salt, pure=False) == "second"
        await client.unregister_worker_plugin("jitonce")
        assert not await client.submit(salt, pure=False)
    print(jitonce.stats().compiles, jitonce.stats().hits)


if __name__ == "__main__":
    asyncio.run(main())
