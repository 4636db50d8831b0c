import os
import signal
import sys
from pathlib import Path

import environments
import pytest
from harness import FETCH, WORKLOADS, wait_until

LAUNCHERS = {"openmpi": ["mpirun.openmpi", "--oversubscribe"], "hydra": ["mpirun.mpich"]}
ALLOCATION = ["salloc", "--quiet", "-N2", "-n3"]


@pytest.fixture(params=LAUNCHERS)
def launcher(request, slurm):
    environments.debian("mpi")
    if request.param == "hydra":  # Debian has its own name for MPICH's library
        (slurm.work / "libmpi.so.12").symlink_to(next(Path("/usr/lib").glob("*/libmpich.so.12")))
        slurm.env.update(LD_LIBRARY_PATH=slurm.work, MPI4PY_LIBMPI="libmpi.so.12")
    return request.param


def test_ranks_with_barriers_compile_each_kernel_once(slurm, launcher, mpi_python):
    env = {"PYTHONPATH": f"{WORKLOADS}/numba:{WORKLOADS}/opencl"}
    program = [mpi_python, WORKLOADS / "cluster/mpi_kernels.py", 3]
    job = slurm.run_plain(*ALLOCATION, *LAUNCHERS[launcher], "-n", 3, "jitonce", "run", *program, env=env)
    kernels = [line.split()[0] for line in slurm.take_numba_compiles() if line.startswith("__main__.")]
    assert (kernels, job.stderr.count("codegen"), job.warnings) == (["__main__.double", "__main__.square"], 2, [])
    assert {event["node"] for event in slurm.events()} == {"n1", "n2"}


def test_jitonce_may_come_first_and_the_inner_launcher_names_the_ranks(slurm, launcher):
    slurm.run_plain(*ALLOCATION, "jitonce", "run", *LAUNCHERS[launcher], "-n", 3, *FETCH, "k")
    assert slurm.take_builds() == ["k"]
    events = slurm.events()
    assert sorted((event["launcher"], event["rank"]) for event in events) == [(launcher, rank) for rank in "012"]
    assert len({event["job"] for event in events}) == 1


# Debian's Open MPI forwards no SIGUSR1, and srun turns SIGTERM into SIGKILL.
@pytest.mark.parametrize(
    ("start", "number"),
    [(LAUNCHERS["openmpi"], signal.SIGTERM), (LAUNCHERS["hydra"], signal.SIGUSR1), (["srun"], signal.SIGUSR1)],
    ids=[*LAUNCHERS, "slurm"],
)
@pytest.mark.parametrize("order", ["{start} jitonce run", "jitonce run {start}"])
def test_a_signal_to_the_launcher_reaches_each_rank_once(slurm, start, number, order):
    environments.debian("mpi")
    words = order.format(start=" ".join([*start, "-n", "3"])).split()
    job = slurm.start_plain(*words, sys.executable, WORKLOADS / "cluster/count_signals.py", int(number))
    wait_until(lambda: job.stdout.count("ready") == 3)
    os.kill(job.pid, number)
    job.wait(None, timeout=60)
    receivers = (slurm.work / "signals").read_text().split()
    assert (len(receivers), len(set(receivers))) == (3, 3)
