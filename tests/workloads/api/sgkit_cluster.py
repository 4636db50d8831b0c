"""sgkit_cluster.py alleles|diversity alone|local|slurm: sgkit and pickled kernels, on every worker.

Prints the results as JSON. `alone` uses neither a cluster nor jitonce.
"""

import json
import sys

import numba
import numpy as np


def make_kernels():
    @numba.njit(cache=True)
    def sent_lazily(x):
        return x.sum()

    @numba.njit("f8(f8[:])", cache=True)
    def sent_declared(x):
        return x[0]

    @numba.vectorize(["f8(f8)"], cache=True)
    def sent_ufunc(x):
        return 2 * x

    @numba.guvectorize(["(f8[:], f8[:])"], "(n)->()", cache=True)
    def sent_gufunc(x, out):
        out[0] = x[-1]

    return [sent_lazily, sent_declared, sent_ufunc, sent_gufunc]


def analyse(statistic):
    import sgkit
    import xarray

    calls = sgkit.simulate_genotype_call_dataset(n_variant=80, n_sample=8, seed=1).chunk({"variants": 10})
    if statistic == "alleles":
        return sgkit.count_call_alleles(calls).call_allele_count.values.tolist()
    calls["sample_cohort"] = xarray.DataArray([0] * 4 + [1] * 4, dims="samples")
    return sgkit.diversity(calls).stat_diversity.values.tolist()


def call(kernels):
    return [np.asarray(kernel(np.arange(1.0, 4.0))).tolist() for kernel in kernels]


def start_cluster(kind):
    if kind == "local":
        from distributed import LocalCluster

        return LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    from dask_jobqueue import SLURMCluster

    # Three of a node's four CPUs, so that the jobs land on different nodes.
    options = {"dashboard": False}
    return SLURMCluster(n_workers=2, cores=1, job_cpu=3, memory="2GB", scheduler_options=options)


def main(statistic, kind):
    if kind == "alone":
        return [analyse(statistic), call(make_kernels())]
    from distributed import Client

    import jitonce

    with start_cluster(kind) as cluster, Client(cluster) as client:
        client.register_plugin(jitonce.dask.Plugin(numba="all"))
        client.wait_for_workers(2, timeout=600)
        kernels = make_kernels()
        futures = [client.submit(call, kernels, workers=[worker], pure=False) for worker in client.nthreads()]
        first, second = client.gather(futures)
        assert first == second
        return [analyse(statistic), first]


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
