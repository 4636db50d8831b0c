"""A program works wherever it would have: in a pod with nowhere to write but /tmp, and after a cleaner has come."""

import os
import shutil
import sys
from pathlib import Path

import environments
from harness import FETCH, WORKLOADS, files_under, wait_until

CACHE_VARIABLES = """
    NUMBA_CACHE_DIR POCL_CACHE_DIR TRITON_CACHE_DIR TORCHINDUCTOR_CACHE_DIR CUDA_CACHE_PATH CUPY_CACHE_DIR
    PYCUDA_CACHE_DIR WARP_CACHE_PATH NEO_CACHE_DIR MIOPEN_CUSTOM_CACHE_DIR BH_OPENMP_TMP_DIR""".split()  # noqa: SIM905
FETCH_IN_A_CHILD = f"subprocess.run({[*map(str, FETCH), 'k']}, check=True)"

# The tests' own files may be under /tmp, so the pod gets what it needs through descriptors and a new /mnt.
POD = """
exec 8<"$1" 9<"$2"; shift 2
mount -t tmpfs -o mode=700 none /mnt; cd /mnt; cat <&8 >jitonce; chmod +x jitonce; cat <&9 >fetch.py
mkdir home; mount -t tmpfs -o ro none home
mount -t tmpfs -o ro,mode=1777 none /var/tmp; mount -t tmpfs -o noexec,mode=1777 none /dev/shm
mount -t tmpfs -o {tmp} none /tmp
export HOME=/mnt/home JITONCE_STORE=/mnt/store WORKDIR=/mnt; unset JITONCE_LOCAL TMPDIR
"""


def in_pod(cluster, tmp, script, **options):
    if os.geteuid() != 0:
        raise environments.Unavailable("mounting needs root")
    pod = ["unshare", "--mount", "sh", "-ec", POD.format(tmp=tmp) + script, "-"]
    return cluster.run_plain(*pod, cluster.binary, WORKLOADS / "cluster/fetch.py", **options)


def test_a_pod_with_only_an_emptydir_on_tmp_shares_its_compiles(cluster):
    job = in_pod(cluster, "mode=777", "for rank in 0 1; do ./jitonce run python3 fetch.py k; done; cat built")
    assert (job.stdout, job.stderr) == ("k\n", "")


def test_with_nowhere_to_write_every_runtime_keeps_its_own_directory(cluster):
    own = dict.fromkeys(CACHE_VARIABLES, "/mnt/own")
    job = in_pod(cluster, "ro", f"./jitonce run --runtimes=+pocl,+bohrium printenv {' '.join(own)}", env=own)
    assert job.stdout.split() == list(own.values())


def test_a_scratch_directory_that_the_user_names_is_trusted(cluster):
    cluster.local("a").mkdir()
    cluster.local("a").chmod(0o777)
    assert cluster.run(*FETCH, "k").stderr == ""
    assert files_under(cluster.local("a"), "*.entry")


def wipe(cluster):
    """All at once, so that the agent cannot put anything back half way."""
    [scratch] = cluster.local("a").iterdir()
    shutil.rmtree(scratch.rename(cluster.root / "wiped"))
    return scratch


def start_paused(cluster, script, **options):
    """Start Python, and return once it has called pause()."""
    prelude = """if True:
        import os, subprocess, sys, time
        def pause():
            open("paused", "w").close()
            while os.path.exists("paused"):
                time.sleep(0.02)\n"""
    job = cluster.start(sys.executable, "-c", prelude + script, **options)
    wait_until(lambda: (cluster.work / "paused").exists() or job.popen.poll() is not None)
    return job


def test_a_request_after_a_wipe_finds_every_directory_and_an_agent(cluster):
    script = """if True:
        from _jitonce import client
        given = client.call("directory", {"name": "code", "scope": "process"})["path"]
        pause()
        client.once(client.Key("t", "k", {}), load=bytes, build=bytes, dump=bytes)
        named = [os.environ[name] for name in ("TRITON_CACHE_DIR", "POCL_CACHE_DIR", "CUPY_CACHE_DIR")]
        print(*map(os.path.isdir, [given, *named]))"""
    job = start_paused(cluster, f"{script}\n{FETCH_IN_A_CHILD}")
    scratch = wipe(cluster)
    (cluster.work / "paused").unlink()
    assert (job.wait().stdout, job.stderr) == ("True True True True\n", "")
    assert scratch.stat().st_mode & 0o777 == 0o700
    cluster.run(*FETCH, "k", node="b")
    assert cluster.take_builds() == ["k"]


def test_hooks_and_libraries_that_were_in_scratch_come_back_after_a_wipe(cluster):
    script = f"from _jitonce import client; client.call('flush', {{}}); pause(); {FETCH_IN_A_CHILD}"
    job = start_paused(cluster, script, env={"HOME": None, "JITONCE_RUNTIMES": "+pocl"})
    installed = [path for path in cluster.local("a").glob("*/jitonce-*/**/*") if path.suffix in (".py", ".so")]
    assert {path.suffix for path in installed} == {".py", ".so"}
    wipe(cluster)
    wait_until(lambda: all(map(Path.exists, installed)))
    (cluster.work / "paused").unlink()
    assert (job.wait().stderr, cluster.take_builds()) == ("", ["k"])


def test_no_directory_is_handed_out_in_a_scratch_that_came_back_open(cluster):
    script = """if True:
        from _jitonce import client
        client.call("flush", {})
        pause()
        print(client.call("directory", {"name": "code", "scope": "run"}), client.call("pocl-start", {}))"""
    job = start_paused(cluster, script)
    [scratch] = cluster.local("a").iterdir()
    scratch.chmod(0o777)
    (cluster.work / "paused").unlink()
    [warning] = job.wait().warnings
    assert (job.stdout, "no longer private" in warning) == ("{} {}\n", True)


def test_an_agent_that_stays_removes_the_directories_of_runs_that_have_ended(cluster):
    cluster.start("sleep", 600)
    wait_until(cluster.agents)
    ask = 'until [ -d "$JITONCE_INTERNAL_PRIVATE" ]; do sleep 0.02; done; printf %s "$JITONCE_INTERNAL_PRIVATE"'
    run = Path(cluster.run("sh", "-c", ask).stdout)
    wait_until(lambda: not run.exists(), timeout=20)
