"""The examples and the Python API, from the wheel, where they need Slurm or MPI."""

import probed
import pytest
import wheels


@pytest.fixture
def scientist(slurm, science_venv):
    slurm.env.update(PYTHONPATH=probed.PATH, DASK_JOBQUEUE__SLURM__INTERFACE="lo")
    return science_venv.activate(slurm)


def nodes(cluster):
    return {event["node"] for event in cluster.events()}


def test_the_array_example_compiles_its_kernel_once(scientist):
    wheels.copy_example("slurm-array", scientist)
    scientist.run_plain("sbatch", "job.sbatch")
    scientist.wait_for_jobs()
    outputs = [path.read_text() for path in sorted(scientist.work.glob("orbit-*.out"))]
    assert outputs == ["r = 2.8: regular\n", "r = 3.2: regular\n", "r = 3.5: regular\n", "r = 3.9: chaotic\n"]
    assert probed.names_compiled(scientist) == ["lyapunov"]


def test_the_mpi_example_compiles_its_kernel_once(slurm, mpi_python):
    wheels.copy_example("mpi", slurm)
    mpirun = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", "4"]
    variables = {"PYTHONPATH": probed.PATH, "MPI4PY_LIBMPI": "libmpi.so.40"}
    job = slurm.run_plain(*mpirun, "jitonce", "run", mpi_python, "pi.py", env=variables)
    assert "pi = 3.1415926536 on 4 ranks" in job.stdout  # amid colour codes, since mpirun gives ranks a terminal
    assert (probed.names_compiled(slurm), job.warnings) == (["share_of_pi"], [])


def test_the_dask_example_compiles_its_kernel_once_on_slurm(scientist):
    wheels.copy_example("dask", scientist)
    job = scientist.run_plain("python", "walks.py", "--slurm")
    assert (probed.names_compiled(scientist), job.warnings) == (["steps_to_escape"], [])
    assert job.stdout.startswith("mean steps: ")


def test_enable_reaches_jobs_submitted_afterwards(scientist):
    wheels.copy_example("slurm-array", scientist)
    submit = """
import subprocess, jitonce
jitonce.enable(salt="from Python")
subprocess.run(["sbatch", "-N2", "-n2", "--wrap", "srun python orbit.py 0"], check=True)
"""
    assert scientist.run_plain("python", "-c", submit).warnings == []
    scientist.wait_for_jobs()
    assert (probed.names_compiled(scientist), nodes(scientist)) == (["lyapunov"], {"n1", "n2"})
    assert [b"from Python" in path.read_bytes() for path in scientist.entry_files()] == [True]


@pytest.mark.long
@pytest.mark.parametrize("statistic", probed.SGKIT_STATISTICS)
def test_sgkit_on_a_slurm_cluster_compiles_each_kernel_once(scientist, statistic):
    probed.check_sgkit(scientist, statistic, "slurm")
    assert nodes(scientist) >= {"n1", "n2"}
