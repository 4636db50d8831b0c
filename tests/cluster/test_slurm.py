"""A real Slurm whose two nodes reach the store through different mounts, with a minute of stale lookups."""

import shlex

import pytest
from harness import FETCH, WORKLOADS, size_of, wait_until

STORM = WORKLOADS / "numba/storm.py"
FETCH_LINE = shlex.join(map(str, FETCH))
SRUN = ["srun", "-N2", "--ntasks-per-node=2"]


def storm_compiles(cluster):
    return [line for line in cluster.take_numba_compiles() if line.startswith("kernels.")]


def test_srun_compiles_each_kernel_once(slurm, numba_python):
    job = slurm.run_plain(*SRUN, "sh", "-c", 'exec jitonce run "$@" $SLURM_PROCID', "-", numba_python, STORM)
    assert (len(storm_compiles(slurm)), job.warnings) == (14, [])


def test_the_jobs_of_an_array_compile_each_kernel_once(slurm, numba_python):
    script = f"jitonce run {numba_python} {STORM} $SLURM_ARRAY_TASK_ID"
    slurm.run_plain("sbatch", "--array=0-3", "--cpus-per-task=2", "--wrap", script)
    slurm.wait_for_jobs()
    assert len(storm_compiles(slurm)) == 14
    assert slurm.job_outputs() == [""] * 4
    labels = {(event["job"], event["task"], event["node"]) for event in slurm.events()}
    jobs, tasks, nodes = map(set, zip(*labels))
    assert (len(jobs), tasks, nodes) == (1, {"0", "1", "2", "3"}, {"n1", "n2"})


@pytest.mark.parametrize(
    "script",
    [
        "{srun} jitonce run {program}",
        "jitonce run {srun} {program}",
        'eval "$(jitonce env)"; {srun} {program}',
        "sbatch -N2 --ntasks-per-node=2 --wrap '{srun} jitonce run {program}'",
        "jitonce run sbatch -N2 --ntasks-per-node=2 --wrap '{srun} {program}'",
        """sbatch -N2 --ntasks-per-node=2 --wrap 'eval "$(jitonce env)"; {srun} {program}'""",
        "jitonce run {srun} jitonce run {program}",
    ],
)
def test_every_order_of_launchers_shares_compiles(slurm, script):
    job = slurm.run_plain("sh", "-ec", script.format(srun=" ".join(SRUN), program=f"{FETCH_LINE} a b c"))
    slurm.wait_for_jobs()
    assert slurm.take_builds() == ["a", "b", "c"]
    assert (job.warnings, "".join(slurm.job_outputs())) == ([], "")
    ranks = {(event["launcher"], event["rank"], event["node"]) for event in slurm.events() if event["kind"] == "hit"}
    assert ranks <= {("slurm", "0", "n1"), ("slurm", "1", "n1"), ("slurm", "2", "n2"), ("slurm", "3", "n2")}
    assert len(ranks) >= 3


def test_no_waiter_stalls_for_the_stale_time(slurm):
    """A waiter that trusted "not found" would run out of patience, and compile too."""
    job = slurm.run_plain(*SRUN, "jitonce", "run", "--max-wait=20s", *FETCH, "--seconds=1", "a", "b")
    assert (slurm.take_builds(), job.warnings) == (["a", "b"], [])
    assert {event["node"] for event in slurm.events() if event.get("waited")} == {"n1", "n2"}


def test_only_rank_zero_writes_in_mode_rank0(slurm):
    slurm.run_plain(*SRUN, "sh", "-c", f"exec jitonce run --mode=rank0 {FETCH_LINE} of-rank-$SLURM_PROCID")
    assert [b"of-rank-0" in path.read_bytes() for path in slurm.entry_files()] == [True]


def test_scancel_leaves_no_process_and_no_lease_that_blocks(slurm):
    script = f"{' '.join(SRUN)} jitonce run {FETCH_LINE} --seconds=600 a"
    job = slurm.run_plain("sbatch", "--parsable", *SRUN[1:], "--wrap", script).stdout.strip()
    wait_until(lambda: len(slurm.agents()) == 2 and (slurm.work / "built").exists())
    slurm.run_plain("scancel", job)
    slurm.wait_for_jobs()
    wait_until(lambda: not slurm.processes(), timeout=10)
    assert slurm.run_plain(*SRUN, "jitonce", "run", "--max-wait=30s", *FETCH, "a").warnings == []


@pytest.mark.long
def test_short_steps_pack_and_trim_although_slurm_kills_their_agents(slurm):
    cap, common = 2 << 20, " ".join(f"common-{number}" for number in range(40))
    step = f"jitonce run --max-size={cap} {FETCH_LINE} --size=20000 {common} $(seq -f own-$step-%g 16)"
    job = slurm.run_plain("salloc", "--quiet", "-N2", "sh", "-ec", f"for step in $(seq 12); do srun {step}; done")
    print(f"store {size_of(slurm.store) / cap:.2f} of its cap")
    assert job.warnings == []
    assert size_of(slurm.store) <= 1.5 * cap
    assert not [path for path in slurm.entry_files() if b"common-" in path.read_bytes()]
    assert [name for name in slurm.take_builds() if name.startswith("common")] == sorted(common.split())
