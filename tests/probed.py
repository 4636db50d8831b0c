"""Counts Numba's compiles in programs that do not import the probe themselves."""

from collections import Counter

import pytest
from harness import WORKLOADS

# Numba's own events count the compiles of every interpreter with this on its PYTHONPATH.
PATH = f"{WORKLOADS / 'api/probed'}:{WORKLOADS / 'numba'}"

SGKIT_STATISTICS = ["alleles", pytest.param("diversity", marks=pytest.mark.long)]


def compiles_of(cluster, *packages):
    """The functions of these packages that Numba compiled since the last call, once for each time."""
    lines = [line.replace("__mp_main__", "__main__") for line in cluster.take_numba_compiles()]
    return sorted(line for line in lines if line.partition(".")[0] in packages)


def names_compiled(cluster):
    return [line.split()[0].removeprefix("__main__.") for line in compiles_of(cluster, "__main__")]


def check_sgkit(cluster, statistic, kind):
    """On a Dask cluster of this kind, the results and the compiles are those of one process without any cache."""
    program = ["python", WORKLOADS / "api/sgkit_cluster.py", statistic]
    alone = cluster.start_plain(*program, "alone", env={"NUMBA_CACHE_DIR": cluster.work / "empty"}).wait(timeout=900)
    needed = Counter(compiles_of(cluster, "sgkit", "__main__"))
    job = cluster.start_plain(*program, kind).wait(timeout=900)
    assert (job.stdout, job.warnings) == (alone.stdout, []), job.stdout + job.stderr
    compiled = Counter(compiles_of(cluster, "sgkit", "__main__"))
    assert compiled == needed, f"again: {compiled - needed}; missing: {needed - compiled}"
    assert len(needed) > 4
    print(sum(needed.values()), "compiles")
