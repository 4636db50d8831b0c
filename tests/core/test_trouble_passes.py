"""Trouble costs a job only for as long as it lasts, and leaves a trace."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

from compiles import wait_until_idle
from harness import FETCH, wait_until


def test_a_suspended_job_keeps_its_agents_and_its_lease(cluster):
    """The pause outlasts the adapter's patience with a silent agent, JITONCE_MAX_WAIT and a lease."""
    cluster.env["JITONCE_MAX_WAIT"] = "30s"
    leader = cluster.start(*FETCH, "--until=go", "slow")
    wait_until((cluster.work / "built").exists)
    waiters = [cluster.start(*FETCH, "slow", "later", node=node) for node in "ab"]
    for waiter in waiters:
        wait_until_idle(waiter)

    job = cluster.processes()
    try:
        for pid in job:
            os.kill(pid, signal.SIGSTOP)
        time.sleep(32)
    finally:
        for pid in job:
            os.kill(pid, signal.SIGCONT)
    time.sleep(2)  # for any time-out to strike
    (cluster.work / "go").touch()
    assert [rank.wait().stderr for rank in (leader, *waiters)] == ["", "", ""]
    assert cluster.take_builds() == ["later", "slow"]


def test_a_process_returns_to_a_store_that_has_been_mended(cluster):
    cluster.store.write_text("not a directory")
    rank = cluster.start(*FETCH, stdin=subprocess.PIPE)

    def is_stored(name):
        rank.ask(name)
        rank.wait_for_answer(name)
        return cluster.entry_files()

    assert not is_stored("during")
    cluster.store.unlink()
    wait_until(lambda: time.sleep(0.5) or is_stored("during"))
    assert cluster.run(*FETCH, "during", node="b").stderr == ""
    assert (cluster.take_builds(), len(rank.warnings)) == (["during"], 1)


def test_a_process_that_has_given_up_on_agents_tries_again_later(cluster):
    script = """if True:
        import os
        from _jitonce import client
        from _jitonce.client import channels

        def get_at(seconds):
            channels.monotonic = lambda: seconds
            print(client.once(client.Key("t", "k", {}), load=lambda _: "hit", build=lambda: "compile", dump=str.encode))

        os.rename("jitonce", "away")
        for seconds in 0, 0, 0:
            get_at(seconds)
        os.rename("away", "jitonce")
        for seconds in 59, 61, 61:
            get_at(seconds)"""
    job = cluster.run_plain(shutil.copy(cluster.binary, cluster.work), "run", sys.executable, "-c", script)
    assert (job.stdout.split(), len(job.warnings)) == (["compile"] * 5 + ["hit"], 1)


def test_one_warning_hides_no_other_and_doctor_shows_them_later(cluster):
    cluster.store.mkdir()
    cluster.store.chmod(0o777)
    warnings = cluster.run("--read-store", cluster.root / "missing", *FETCH, "a", "b").warnings
    assert ["cannot use the store" in warnings[0], "cannot use the read store" in warnings[1]] == [True, True]
    assert len(warnings) == 2

    log = json.loads(cluster.jitonce("doctor", "--json", status=1).stdout)["log"]["messages"]
    shown = " ".join(cluster.jitonce("doctor", status=1).stdout.split())
    assert len(log) == 2
    for warning, message in zip(warnings, log):
        assert message.endswith(warning.removeprefix("jitonce: ")) and message in shown


def test_a_crash_of_the_agent_is_in_its_log(cluster):
    cluster.start("sleep", 600)
    cluster.run(*FETCH, "k")
    os.kill(cluster.agents()[0], signal.SIGABRT)
    wait_until(lambda: not cluster.agents())
    assert "SIGABRT" in cluster.jitonce("doctor", status=None).stdout
