"""Every compile is counted, and `jobs` and the summary tell of it."""

import json
import sys

import environments
import pytest
from harness import FETCH, WORKLOADS

PROGRAMS = WORKLOADS / "numba"
PACKAGES = ["clifford_rotors", "datashader_plots", "numba_stats_distributions"]
PACKAGES += ["pandas_windows", "stumpy_profile", "umap_embedding"]


def check_counts(cluster, ask, mode, *command):
    """Run a program cold and warm, and return the stats of each run."""
    cluster.env["PYTHONPATH"] = f"{PROGRAMS / 'counted'}:{PROGRAMS}"
    for node in "ab":
        cluster.start("--numba", mode, *command, node=node).wait(timeout=3600)
        stats, counted = ask("stats", "--last"), json.loads((cluster.work / "counted.json").read_text())
        assert stats["compiles"] + stats["bypasses"] == counted["kernels"]
        assert stats["helpers"]["compiles"] >= counted["helpers"]  # Numba has no event for its subroutines
        assert (stats["seconds_compiling"] > 0) == (counted["kernels"] > 0)
        print(mode, counted, {name: stats[name] for name in ("compiles", "bypasses", "seconds_compiling")})
        yield stats


@pytest.mark.parametrize(
    ("environment", "mode", "bypasses"),
    [
        ("numba", "all", [6, 6]),
        ("numba", "marked", [16, 16]),
        pytest.param("numba-0.59", "all", [6, 6], marks=pytest.mark.long),
    ],
)
def test_the_counts_are_numbas_own(cluster, ask, environment, mode, bypasses):
    command = [environments.python(environment), PROGRAMS / "explained.py", "unstorable", "uncached"]
    assert [stats["bypasses"] for stats in check_counts(cluster, ask, mode, *command)] == bypasses


@pytest.mark.long
@pytest.mark.parametrize("mode", ["all", "marked"])
@pytest.mark.parametrize("name", PACKAGES)
def test_the_counts_of_real_packages_are_numbas_own(cluster, ask, name, mode):
    command = [environments.python("numba-packages"), PROGRAMS / "packages" / f"{name}.py"]
    for _ in check_counts(cluster, ask, mode, *command):
        text = cluster.jitonce("explain").stdout
        assert "edit" not in text
        assert max(map(len, text.splitlines())) <= 80


def test_time_without_a_core_is_not_saved(cluster, ask):
    """A sleep stands for a wait for a core. It is time spent, but a hit on an idle node would not save it."""
    cluster.run(*FETCH, "--seconds=3", "k")
    cluster.run(*FETCH, "k")
    stats = ask("stats")
    assert stats["seconds_compiling"] >= 3 > 2 * stats["seconds_saved"]


@pytest.mark.parametrize("mode", ["normal", "nocache"])
def test_a_c_compile_past_the_cache_is_timed(cluster, ask, mode):
    compiler = cluster.work / "gcc"
    compiler.write_text("#!/bin/sh\nsleep 0.3\n")
    compiler.chmod(0o755)
    (cluster.work / "k.c").touch()
    output = "/dev/null" if mode == "normal" else "k.o"
    cluster.jitonce("cc", compiler, "-c", "k.c", "-o", output, env={"JITONCE_MODE": mode})
    stats = ask("stats")
    assert stats["bypasses"] == 1
    assert stats["seconds_compiling"] >= 0.3


def test_jobs_are_listed_without_their_arguments(cluster, ask):
    assert ask("jobs") == {"jobs": []}
    for node in "ab":
        cluster.run(*FETCH, "--token=SECRET", "k", "l", node=node, env={"SLURM_JOB_ID": 81234})
    cluster.run("true", "SECRET")
    command = f"{FETCH[0].rpartition('/')[2]} fetch.py"

    last, first = ask("jobs")["jobs"]
    assert (last["job"], last["command"], last["compiles"]) == (ask("stats", "--last")["job"], "true", 0)
    assert [first[name] for name in ("job", "command", "nodes", "compiles", "hits")] == ["81234", command, 1, 2, 2]
    assert cluster.jitonce("jobs").stdout.splitlines()[2].split()[2:6] == ["1", "2", "0", "2"]
    for arguments in (["stats"], ["explain"], ["report", "-o", "-"]):
        assert command in cluster.jitonce(*arguments, "--job", 81234).stdout
    assert ask("jobs", "--since", "0s") == {"jobs": []}
    files = [path for path in cluster.root.rglob("*") if path.is_file()]
    assert [path for path in files if b"SECRET" in path.read_bytes()] == []


def test_one_summary_comes_from_the_first_python_of_rank_0(cluster):
    parent = f"""if True:
        import os, subprocess, sys
        subprocess.run({[str(word) for word in FETCH]} + ["k", "l"])
        if os.fork():
            os.wait()
            sys.exit(3)
    """

    def summaries(rank, *flags, **variables):
        env = {"SLURM_JOB_ID": 7, "SLURM_PROCID": rank, **variables}
        return cluster.run(*flags, sys.executable, "-c", parent, status=3, env=env).warnings

    assert summaries(0, "--salt=other") == []
    (cold,) = summaries(0, "--summary")
    assert cold.startswith("jitonce: job 7 (python")
    assert "on 1 node: 2 compiles and 0 bypasses" in cold
    assert summaries(1, "--summary") == []
    (warm,) = summaries(0, JITONCE_SUMMARY="yes")
    assert "0 compiles and 0 bypasses in 0 s, 2 hits" in warm
