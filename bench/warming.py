"""`jitonce warm` and `run --ahead` against a cold job, in elapsed time. Each needs two idle cores."""

import subprocess
from collections.abc import Callable

import environments
from harness import REPOSITORY, WORKLOADS
from measure import Bench, Variables, median_pair, ratio_row, row, wall_seconds

PROGRAMS = WORKLOADS / "numba"

_JOBS = {
    "UMAP": ("numba-packages", "umap_embedding"),
    "stumpy": ("numba-packages", "stumpy_profile"),
    "QuantEcon": ("numba-libraries", "quantecon_solvers"),
}


def measure_jobs(bench: Bench) -> None:
    bench.env["PYTHONPATH"] = PROGRAMS
    for name, (environment, program) in _JOBS.items():
        job = [environments.python(environment), PROGRAMS / "packages" / f"{program}.py"]
        trials = [_warm_a_job(bench, job) for _ in range(bench.repeats)]
        warm, cold, left, compiles, *model = sorted(trials, key=lambda trial: trial[0] / trial[1])[len(trials) // 2]
        if name == "UMAP":
            ratio_row(f"{name}: `warm -j 2`, against the cold job", warm, cold, 0.65)
        else:
            row(f"{name}: `warm -j 2`, against the cold job", f"{warm / cold:.3f} × ({warm:.2f} / {cold:.2f} s)")
        row(f"{name}: compiles left to the job", f"{left} of {compiles}", "5%", left <= compiles / 20)
        row(f"{name}: modelled compile time for 1, 2, 8 and 64 workers", ", ".join(f"{each:.1f} s" for each in model))


def _warm_a_job(bench: Bench, job: list[object]) -> list[float]:
    store, outputs = bench.new_store(), []
    cold = wall_seconds(lambda: outputs.append(bench.start(*job, env=store).wait(timeout=None).stdout))
    compiles = len(bench.take_numba_compiles())
    bench.wait_for_journals()
    command = ["go", "run", "./bench/model", str(store["JITONCE_STORE"]), "1", "2", "8", "64"]
    model = subprocess.run(command, cwd=REPOSITORY, check=True, capture_output=True).stdout.split()

    voided = {**store, "JITONCE_SALT": "new"}
    warm = wall_seconds(lambda: bench.start_plain(bench.binary, "warm", "--last", "-j2", env=voided).wait(timeout=None))
    bench.take_numba_compiles()
    assert bench.run(*job, env=voided).stdout == outputs[0], "the results differ"
    return [warm, cold, len(bench.take_numba_compiles()), compiles, *map(float, model)]


def measure_import(bench: Bench) -> None:
    python, module = environments.python("numba-science"), "ImageD11.sinograms.tensor_map"
    warm = ["warm", "--import", module, "-j2", "--python", python]
    seconds = _pairs(
        bench,
        lambda: bench.run_plain(bench.binary, *warm, env=bench.new_store()),
        lambda: bench.run(python, "-c", f"import {module}", env=bench.new_store()),
    )
    ratio_row("`warm --import -j 2` of ImageD11's `tensor_map`, against a cold import", *seconds, 0.75)


def measure_ahead(bench: Bench) -> None:
    environments.debian("mpi")
    bench.env.update(
        PYTHONPATH=PROGRAMS, OMPI_ALLOW_RUN_AS_ROOT=1, OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1, **bench.new_store()
    )
    program = [environments.python("mpi"), REPOSITORY / "bench/workloads/mpi_steps.py"]
    outputs = set()

    def job(ahead: int) -> None:
        voided: Variables = {"JITONCE_SALT": bench.new_directory().name}
        launch = ["mpirun.openmpi", "--oversubscribe", "-n", 2, bench.binary, "run", "--ahead", ahead]
        outputs.add(bench.run_plain(*launch, *program, env=voided).stdout)

    job(0)
    seconds = _pairs(bench, lambda: job(1), lambda: job(0))
    assert len(outputs) == 1, "the results differ"
    ratio_row("Two MPI ranks on a void store: `--ahead 1`, against none", *seconds, 0.8)


def _pairs(bench: Bench, ours: Callable[[], object], theirs: Callable[[], object]) -> tuple[float, float]:
    """The seconds of both, from the repeat with the median ratio."""
    return median_pair([(wall_seconds(ours), wall_seconds(theirs)) for _ in range(bench.repeats)])
