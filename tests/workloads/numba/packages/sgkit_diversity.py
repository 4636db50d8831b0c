"""sgkit_diversity.py [alone]: sgkit's diversity, on a Dask cluster of two processes or without one."""

import sys

import dask
import probe  # noqa: F401
import sgkit
import xarray
from distributed import Client, LocalCluster


def diversity():
    calls = sgkit.simulate_genotype_call_dataset(n_variant=80, n_sample=8, seed=1).chunk({"variants": 10})
    calls["sample_cohort"] = xarray.DataArray([0] * 4 + [1] * 4, dims="samples")
    print(sgkit.diversity(calls).stat_diversity.values.tolist())


if __name__ == "__main__":
    if "alone" in sys.argv:
        with dask.config.set(scheduler="synchronous"):
            diversity()
    else:
        options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(**options) as cluster, Client(cluster):
            diversity()
