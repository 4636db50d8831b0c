"""Real network filesystems and a real Slurm on this machine, each cut off from its network."""

import contextlib
import os
import subprocess
import tempfile
import time
from pathlib import Path

import environments
from harness import Cluster, wait_until

SCRIPTS = Path(__file__).parent / "cluster" / "rigs"


@contextlib.contextmanager
def network_filesystem(stale):
    """Yield two client mounts of one filesystem, which cache "not found" for `stale` seconds."""
    with _running("netfs", env={**os.environ, "STALE": str(stale)}) as directory:
        yield directory / "a", directory / "b"


def slurm(mounts):
    """Yield the directory of a Slurm whose nodes, n1 and n2, have one of the mounts each."""
    return _running("slurm", *mounts)


def on_nfs(*command, mount, export):
    """Run a command in a guest that has Linux's NFS server and two clients, and return its output."""
    environments.debian("nfs")
    env = {**os.environ, "MOUNT": mount, "EXPORT": export, "DELAY": "1ms", "LIMIT": "900"}
    guest = subprocess.run([SCRIPTS / "nfs", *command], env=env, capture_output=True, text=True)
    assert guest.returncode == 0, guest.stdout + guest.stderr
    return guest.stdout


@contextlib.contextmanager
def _running(rig, *arguments, **options):
    if os.geteuid() != 0:
        raise environments.Unavailable(f"the {rig} rig needs root")
    environments.debian("cluster")
    with tempfile.TemporaryDirectory(prefix=f"jitonce-{rig}-", ignore_cleanup_errors=True) as directory:
        os.chmod(directory, 0o755)
        try:
            subprocess.run([SCRIPTS / rig, directory, "up", *arguments], check=True, **options)
            yield Path(directory)
        finally:
            subprocess.run([SCRIPTS / rig, directory, "down"])


# Open MPI, as root and with a loopback device alone, on fewer cores than ranks.
_OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": 1,
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1,
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": 1,
}


class SlurmCluster(Cluster):
    """Commands start on a login node. The store and the home are on the network filesystem."""

    def __init__(self, binary, root, rig):
        super().__init__(binary, root)
        self._rig = rig
        self.shared = Path(tempfile.mkdtemp(dir=rig / "shared"))
        self.store, self.home = self.shared / "store", self.shared / "home"
        self.home.mkdir()
        self.env.update(_OPEN_MPI)
        self.env.update(HOME=self.home, JITONCE_STORE=self.store, PATH=f"{binary.parent}:{self.env['PATH']}")

    def local(self, node):
        """One path, which is another directory on each node."""
        return self._rig / "local" / self.shared.name / "scratch"

    def start_plain(self, *command, **options):
        return super().start_plain(SCRIPTS / "slurm", self._rig, "exec", *command, **options)

    def wait_for_jobs(self):
        """Quicker than `sbatch --wait`, whose pauses grow to half a minute."""
        wait_until(lambda: time.sleep(0.2) or not self.run_plain("squeue", "--noheader").stdout, timeout=600)

    def job_outputs(self):
        return [path.read_text() for path in self.work.glob("slurm-*.out")]

    def close(self):
        self.run_plain("scancel", "--user=root")
        super().close()
