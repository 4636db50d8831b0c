"""conda-forge builds Python against an old glibc, so some of its releases lack names such as os.O_PATH."""

import environments
import pytest
from compiles import Compiles
from harness import WORKLOADS


@pytest.mark.parametrize("version", [pytest.param("3.9.19", marks=pytest.mark.long), "3.11.9"])
def test_a_numba_job_is_shared(cluster, version):
    python, compiles = environments.python(f"conda-python-{version}"), Compiles(cluster)
    assert cluster.run_plain(python, "--version").stdout == f"Python {version}\n"
    job = [python, WORKLOADS / "conformance/with_numba.py"]
    expected = cluster.run_plain(*job, env={"NUMBA_CACHE_DIR": cluster.home}).stdout
    once = compiles.take()
    assert expected and once

    ranks = [*cluster.together([job, job]), cluster.run(*job, node="c")]
    assert [(rank.stdout, rank.stderr) for rank in ranks] == [(expected, "")] * 3
    assert compiles.take() == once
