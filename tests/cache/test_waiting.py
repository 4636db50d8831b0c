"""What the waiters do when a compile fails or stalls."""

from compiles import wait_until_idle
from harness import FETCH, WORKLOADS, wait_until

PROBED = {"PYTHONPATH": WORKLOADS / "numba"}


def test_recache_does_not_load_the_old_entry_when_its_leader_fails(cluster, numba_python):
    program = [numba_python, WORKLOADS / "cache/failing.py"]
    cluster.run(*program, env=PROBED)
    assert (len(cluster.take_numba_compiles()), len(cluster.entry_files())) == (1, 1)

    job = {"node": "b", "env": {**PROBED, "JITONCE_MODE": "recache", "SLURM_JOB_ID": "7"}}
    leader = cluster.start(*program, "fail", **job)
    wait_until((cluster.work / "flag-compiling").exists)
    follower = cluster.start(*program, **job)
    wait_until_idle(follower)
    (cluster.work / "flag-fail").touch()
    assert (leader.wait().stderr, follower.wait().stderr) == ("", "")
    assert len(cluster.take_numba_compiles()) == 1
    assert any(event.get("waited") for event in cluster.events() if event["pid"] == follower.pid)


def test_one_waiter_takes_over_from_a_stalled_compile(cluster):
    cluster.start(*FETCH, "--until=never", "k")
    wait_until(cluster.take_builds)
    waiters = cluster.together([["--max-wait=10s", *FETCH, "--seconds=2", "k"]] * 6, nodes="abc")
    assert cluster.take_builds() == ["k"]
    assert any("JITONCE_MAX_WAIT" in waiter.stderr for waiter in waiters)
