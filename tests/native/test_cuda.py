"""There is no GPU here: these check the directory that the driver would be given."""

import subprocess
import sys
from pathlib import Path

import pytest
from harness import wait_until

SHOW = ["sh", "-c", 'echo "$CUDA_CACHE_PATH"; while [ -e hold ]; do sleep 0.1; done']

AS_THE_DRIVER = """
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(void) {
  puts(getenv("CUDA_CACHE_PATH"));
  fflush(stdout);
  while (access("hold", F_OK) == 0) usleep(50000);
}
"""

IN_PYTHON = """
import os, time, pycuda
os.write(1, os.environb[b"CUDA_CACHE_PATH"] + b"\\n")
while os.path.exists("hold"):
    time.sleep(0.05)
"""


def directories_of(cluster, commands, count):
    """What the commands print while all of them run."""
    hold = cluster.work / "hold"
    hold.touch()
    ranks = [cluster.start(*command) for command in commands]
    wait_until(lambda: sum(rank.stdout.count("\n") for rank in ranks) == count)
    hold.unlink()
    return {Path(line) for rank in ranks for line in rank.wait().stdout.splitlines()}


def test_ranks_share_no_directory_and_later_runs_reuse_them(cluster):
    first = directories_of(cluster, [SHOW] * 4, 4)
    assert len(first) == 4
    assert all(path.is_dir() and path.is_relative_to(cluster.local("a")) for path in first)
    assert directories_of(cluster, [SHOW] * 4, 4) == first


@pytest.mark.parametrize("language", ["C", "Python"])
def test_children_of_one_launcher_share_no_directory(cluster, language):
    if language == "C":
        subprocess.run(["gcc", "-x", "c", "-", "-o", cluster.work / "rank"], input=AS_THE_DRIVER, text=True, check=True)
        flag, rank = "--runtimes=+pocl", ["./rank"]
    else:
        (cluster.work / "pycuda.py").touch()
        flag, rank = "--runtimes=-pocl", [sys.executable, "-c", IN_PYTHON]
    launcher = [flag, "sh", "-c", '"$@" & "$@" & "$@"; wait', "sh", *rank]
    first = directories_of(cluster, [launcher], 3)
    assert len(first) == 3
    assert directories_of(cluster, [launcher], 3) == first
    assert cluster.run(flag, "env", "CUDA_CACHE_PATH=/mine", *rank).stdout == "/mine\n"


def test_a_child_that_outlives_its_run_keeps_the_directory(cluster):
    (cluster.work / "hold").touch()
    try:
        parent = cluster.run("sh", "-c", '"$@" &', "sh", *SHOW)
        wait_until(lambda: parent.stdout)
        assert cluster.run("printenv", "CUDA_CACHE_PATH").stdout != parent.stdout
    finally:
        (cluster.work / "hold").unlink()


def test_nocache_and_leaving_the_driver_alone(cluster):
    assert cluster.run("--mode=nocache", "printenv", "CUDA_CACHE_DISABLE").stdout == "1\n"
    assert cluster.run("--runtimes=-cuda", *SHOW, env={"CUDA_CACHE_PATH": "/mine"}).stdout == "/mine\n"


def test_one_rank_warns_of_the_undocumented_variable(cluster):
    ranks = [cluster.run("true", env={"CUDA_CACHE_DIR": "/x", "PMI_RANK": rank}) for rank in range(3)]
    (warning,) = [line for rank in ranks for line in rank.warnings]
    assert "CUDA_CACHE_DIR" in warning
