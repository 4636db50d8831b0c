"""Many processes of one user on one node, which share its agent."""

import contextlib
import os
import shutil
import sys
from pathlib import Path

import environments
import pytest
from harness import FETCH, WORKLOADS, wait_until

CROWD = [sys.executable, WORKLOADS / "cluster/crowd.py"]


def under_ulimit(cluster, limit, *command):
    return cluster.start_plain("bash", "-c", f'ulimit {limit}; exec "$@"', "-", cluster.binary, "run", *command)


def all_are_loading(cluster, job, ranks):
    wait_until(lambda: len(list(cluster.work.glob("loading.*"))) == ranks or job.stderr, timeout=300)
    assert job.stderr == ""


def unnamed_bytes(pid):
    """The size of the files that a process has open and that have no name, which no `du` would show."""
    sizes = {}
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if (found := descriptor.stat()).st_nlink == 0:
                sizes[found.st_ino] = found.st_size
    return sum(sizes.values())


@pytest.mark.parametrize("size", [8 << 20, pytest.param(300 << 20, marks=pytest.mark.long)])
def test_a_big_entry_is_held_once_however_many_ranks_load_it(cluster, size):
    job = cluster.start(*CROWD, 16, size)
    all_are_loading(cluster, job, 16)
    [agent] = cluster.agents()
    wait_until(lambda: unnamed_bytes(agent) < 1.1 * size, timeout=10)  # the compiler's own copy goes first
    (cluster.work / "go").touch()
    assert (job.wait().stderr, cluster.take_builds()) == ("", ["common"])
    shutil.rmtree(cluster.store)


@pytest.mark.parametrize(("ranks", "files"), [(125, 256), pytest.param(500, 1024, marks=pytest.mark.long)])
def test_many_clients_fit_a_low_limit_on_descriptors(cluster, ranks, files):
    job = under_ulimit(cluster, f"-n {files}", *CROWD, ranks, 1000)
    all_are_loading(cluster, job, ranks)
    (cluster.work / "go").touch()
    assert (job.wait().stderr, cluster.take_builds()) == ("", ["common"])


def test_clients_beyond_the_limit_are_told_at_once_and_compile(cluster):
    (cluster.work / "go").touch()
    job = under_ulimit(cluster, "-n 96", *CROWD, 80, 1000).wait()
    assert job.warnings and [line for line in job.warnings if "`ulimit -n` of 96" not in line] == []
    assert 1 < len(cluster.take_builds()) <= 10


@pytest.mark.parametrize("limit", ["-f 100", "-S -f 100"], ids=["hard", "soft"])
def test_the_first_runs_limits_reach_no_other_run(cluster, limit):
    cluster.run("true")  # the hooks do not fit the limit
    wait_until(lambda: not cluster.agents())
    limited = under_ulimit(cluster, limit, "bash", "-c", "ulimit -f; exec sleep 600")
    assert wait_until(lambda: limited.stdout) == "100\n"
    assert cluster.run(*FETCH, "--size=200000", "k", "k").stderr == ""
    assert cluster.take_builds() == ["k"]


def calls_at_start(cluster, **env):
    """The system calls that name a file, from the start of one `jitonce run` to that of its program."""
    environments.debian("strace")
    trace = cluster.root / "trace"
    cluster.run_plain("strace", "-f", "-o", trace, "-e", "trace=%file", cluster.binary, "run", "/bin/true", env=env)
    return [line for line in trace.read_text().splitlines() if '"' in line]


def start_runs(cluster, count, **env):
    runs = [cluster.start("sh", "-c", "echo; exec sleep 600", env=env) for _ in range(count)]
    wait_until(lambda: all(run.stdout for run in runs))


def test_start_up_hardly_grows_with_live_runs(cluster):
    """A run tries the first 8 slots for CUDA's cache in order, and then one more each time that the runs double."""
    start_runs(cluster, 16)
    among_few = len(calls_at_start(cluster))
    start_runs(cluster, 112)
    assert len(calls_at_start(cluster)) < 1.25 * among_few


@pytest.mark.parametrize("job", [None, "7"], ids=["no scheduler", "one job"])
def test_later_ranks_do_not_look_at_each_hook_file_in_the_home(cluster, job):
    if job:
        cluster.run("true", env={"SLURM_JOB_ID": job})
        cluster.start("sleep", 600, env={"SLURM_JOB_ID": job})  # keeps the agent, which strace must not follow
    else:
        start_runs(cluster, 1)
    in_home = [call for call in calls_at_start(cluster, SLURM_JOB_ID=job) if str(cluster.home) in call]
    assert 0 < len(in_home) <= 10, "\n".join(in_home)  # settings, the folder of each asset, and the preloaded libraries


def test_a_copy_that_a_launcher_made_of_the_binary_keeps_the_sites_settings(cluster):
    site, sent = cluster.root / "site", cluster.root / "palsd/1/files"
    for directory in site / "bin", site / "etc/jitonce", sent:
        directory.mkdir(parents=True)
    (site / "etc/jitonce/config.toml").write_text('salt = "of the site"')
    copy, original = (shutil.copy(cluster.binary, directory) for directory in (sent, site / "bin"))

    def salt():
        return cluster.run_plain(copy, "config", "salt", env={"PATH": site / "bin"}).stdout.strip()

    assert salt() == "of the site"
    os.truncate(original, 8192)  # another release's settings may not suit this one
    assert salt() == ""
