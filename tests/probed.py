"""Counts Numba's compiles in programs that do not import the probe themselves."""

from harness import WORKLOADS

# Numba's own events count the compiles of every interpreter with this on its PYTHONPATH.
PATH = f"{WORKLOADS / 'api/probed'}:{WORKLOADS / 'numba'}"


def compiles_of(cluster, *packages):
    """The functions of these packages that Numba compiled since the last call, once for each time."""
    lines = [line.replace("__mp_main__", "__main__") for line in cluster.take_numba_compiles()]
    return sorted(line for line in lines if line.partition(".")[0] in packages)


def names_compiled(cluster):
    return [line.split()[0].removeprefix("__main__.") for line in compiles_of(cluster, "__main__")]


def check_sgkit(cluster, kind):
    """On a Dask cluster of this kind, the results and the compiles are those of one process without any cache."""
    program = ["python", WORKLOADS / "api/sgkit_cluster.py"]
    alone = cluster.run_plain(*program, "alone", env={"NUMBA_CACHE_DIR": cluster.work / "empty"})
    needed = compiles_of(cluster, "sgkit", "__main__")
    job = cluster.run_plain(*program, kind)
    assert (job.stdout, job.warnings) == (alone.stdout, [])
    assert compiles_of(cluster, "sgkit", "__main__") == needed
    assert len(needed) > 4
    print(len(needed), "compiles")
