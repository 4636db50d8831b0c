"""A short job of each runtime on its newest release. `make test-newest` runs this; other runs do not collect it."""

import environments
import pytest
from compiles import Compiles
from conformance.adapters import ADAPTERS


@pytest.mark.parametrize("adapter", ADAPTERS, ids=lambda adapter: adapter.name)
def test_a_job_compiles_once(cluster, adapter):
    assert environments.NEWEST, "run this with `make test-newest`"
    if adapter.name == "pocl":  # Debian's is old
        cluster.env["OCL_ICD_VENDORS"] = environments.prefix("pocl") / "etc/OpenCL/vendors"
    command, compiles = adapter.command(cluster), Compiles(cluster)
    own_caches = dict.fromkeys(["NUMBA_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"], cluster.home)
    expected = cluster.run_plain(*command, env=own_caches).stdout
    everything = compiles.take()
    assert expected and everything

    for node, compiled in (("cold", everything), ("warm", [])):
        job = cluster.run(*command, node=node)
        assert (job.stdout, job.warnings, compiles.take()) == (expected, [], compiled), node
