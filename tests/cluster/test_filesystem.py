import os
import signal
import subprocess
import sys
from pathlib import Path

import rigs
from harness import FETCH, REPOSITORY, wait_until


def test_the_store_passes_its_suite_across_two_mounts(mounts):
    command = ["go", "test", "-count=1", "-run=TestConformance", "./internal/store/backend/dir"]
    subprocess.run(command, cwd=REPOSITORY, env={**os.environ, "TEST_MOUNTS": ":".join(map(str, mounts))}, check=True)


def test_a_shared_tmpdir_is_not_used_for_scratch(cluster, mounts):
    show = [sys.executable, "-c", "import os; print(os.environ['NUMBA_CACHE_DIR'])"]
    (mounts[0] / "tmp").mkdir()
    private = cluster.run(*show, env={"TMPDIR": mounts[0] / "tmp", "JITONCE_LOCAL": None, "SLURM_TMPDIR": None})
    assert not private.stdout.startswith(str(mounts[0]))
    assert not list((mounts[0] / "tmp").iterdir())


def test_a_new_node_reads_a_packed_job_through_the_other_mount(cluster, mounts):
    names = [f"k{i}" for i in range(100)]
    for node, mount in zip("ab", mounts):
        assert cluster.run(f"--store={mount}/packed", *FETCH, *names, node=node).stderr == ""
        wait_until(lambda: not list(mounts[0].glob("packed/v1/objects/*/*")))
    assert cluster.take_builds() == sorted(names)


def test_a_store_that_hangs_costs_one_bounded_wait(cluster):
    with rigs.network_filesystem(stale=3) as (mount, _):
        [client] = [
            int(path.parent.name)
            for path in Path("/proc").glob("[0-9]*/cmdline")
            if path.exists() and path.read_bytes().startswith(b"mfsmount") and bytes(mount) in path.read_bytes()
        ]
        cluster.start("sleep", 600)
        os.kill(client, signal.SIGSTOP)
        command = [f"--store={mount}/store", "--max-wait=1s", *FETCH, "a", "b"]
        [warning] = cluster.run(*command).warnings
        assert "stopped answering" in warning
        cluster.run("--max-wait=1h", *command[:1], *FETCH, "a", "b", "c")
        assert cluster.take_builds() == ["a", "b", "c"]
        cluster.close()
        wait_until(lambda: not cluster.agents(), timeout=20)
