import environments
import pytest
import rigs


@pytest.fixture(scope="session")
def mounts():
    """A minute of stale lookups: whatever holds here holds with less."""
    with rigs.network_filesystem(stale=60) as mounts:
        yield mounts


@pytest.fixture(scope="session")
def slurm_rig(mounts):
    with rigs.slurm(mounts) as directory:
        yield directory


@pytest.fixture
def slurm(binary, tmp_path, slurm_rig):
    """A Cluster whose commands can call srun and sbatch, with `jitonce` on PATH."""
    cluster = rigs.SlurmCluster(binary, tmp_path, slurm_rig)
    yield cluster
    cluster.close()


@pytest.fixture(scope="session")
def mpi_python():
    """Has mpi4py, Numba and Loopy."""
    environments.debian("mpi")
    environments.debian("opencl")
    return environments.python("mpi")
