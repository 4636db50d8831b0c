"""Jobs on nodes that share nothing but a server."""

import subprocess
import sys
from collections import Counter

import pytest
import servers
from harness import FETCH, WORKLOADS, wait_until
from probed import compiles_of


def agents_have_gone(cluster):
    wait_until(lambda: not cluster.agents())


@pytest.mark.long
def test_the_numba_storm_compiles_each_kernel_once(cluster, server, use, numba_python):
    use(server)
    storm = [numba_python, WORKLOADS / "numba/storm.py"]
    assert [rank.stderr for rank in cluster.together([[*storm, f"0-{rank}"] for rank in range(8)])] == [""] * 8
    assert len(compiles_of(cluster, "kernels")) == 14
    cluster.run(*storm, node="c")
    assert cluster.take_numba_compiles() == []


@pytest.mark.long
def test_warm_compiles_what_a_job_needed(cluster, server, use, ask, numba_python):
    use(server)
    storm = [numba_python, WORKLOADS / "numba/storm.py"]
    cluster.run(*storm)
    agents_have_gone(cluster)
    cluster.take_numba_compiles()
    warmed = ask("warm", "--salt", "new", node="b")
    cluster.take_numba_compiles()
    cluster.run("--salt", "new", *storm, node="c")
    assert len(compiles_of(cluster, "kernels")) <= 4, warmed


@pytest.mark.long
def test_a_new_node_loads_a_thousand_packed_kernels_in_few_requests(cluster, server, use):
    proxy, job = use(server, delay=0), [*FETCH, "--size=10000", *range(1000)]
    for _ in range(3):  # an agent that is cut off while it packs leaves the rest to the next
        cluster.run(*job)
        agents_have_gone(cluster)
    assert len(cluster.take_builds()) == 1000
    proxy.requests.clear()
    proxy.delay = 0.02
    assert cluster.run(*job, node="new").warnings == []
    agents_have_gone(cluster)
    assert cluster.take_builds() == []
    # The journal takes more requests the longer that the job lasts, so a busy machine would make their number vary.
    assert len([request for request in proxy.requests if b"journal" not in request]) <= 12


def test_valkey_wakes_its_waiters(cluster, started, use):
    proxy = use(started("valkey"), delay=0)
    leader = cluster.start(*FETCH, "--until=finish", "k")
    wait_until((cluster.work / "built").exists)
    waiter = cluster.start(*FETCH, "k", node="b")

    def count(word):
        return sum(word in request.lower() for request in proxy.requests)

    wait_until(lambda: count(b"subscribe"))
    wait_until(lambda: count(b"\r\nmark\r\n") >= 2)  # by then the watch has begun
    proxy.requests.clear()
    wait_until(lambda: count(b"\r\nmark\r\n") >= 3)
    assert count(b"zrange") <= 4  # one look for each of the holder's beats, where polling would take six or more
    (cluster.work / "finish").touch()
    assert (leader.wait().warnings, waiter.wait().warnings, cluster.take_builds()) == ([], [], ["k"])


def test_a_user_who_may_not_subscribe_polls(cluster, tmp_path, closing):
    server = closing(servers.Valkey(tmp_path / "server"))
    server.ask("acl", "setuser", "job", "on", ">secret", "~{jitonce}:*", "+@all", "-@dangerous", "resetchannels")
    cluster.env["JITONCE_STORE"] = f"redis://job:secret@127.0.0.1:{server.port}"
    jobs = cluster.together([[*FETCH, "--seconds=1", "k"]] * 2)
    assert ([job.warnings for job in jobs], cluster.take_builds()) == ([[], []], ["k"])


def test_a_waiter_takes_over_from_a_killed_holder(cluster, server, use):
    use(server)
    holder = cluster.start(*FETCH, "--until=never", "k")
    wait_until((cluster.work / "built").exists)
    waiters = [cluster.start(*FETCH, "k", node=node) for node in "bc"]
    holder.kill()
    assert [waiter.wait().warnings for waiter in waiters] == [[], []]
    assert cluster.take_builds() == ["k", "k"]


def test_a_revocation_reaches_the_nodes_that_have_a_copy(cluster, server, use, ask):
    use(server)
    cluster.run(*FETCH, "k")
    reject = "from _jitonce import client; client.get(client.Key('fetch', 'k', {'source': 'k'})).reject('bad')"
    cluster.run(sys.executable, "-c", reject, node="b")
    cluster.run(*FETCH, "k")
    assert cluster.take_builds() == ["k", "k"]


def test_where_conditions_are_ignored_each_node_compiles_once_at_most(cluster, started, use, findings):
    use(started("garage"), delay=0.02)
    kernels = [f"k{i}" for i in range(5)]
    assert [job.warnings for job in cluster.together([[*FETCH, *kernels]] * 4)] == [[]] * 4
    assert set(Counter(cluster.take_builds()).values()) <= {1, 2}
    cluster.run(*FETCH, *kernels, node="c")
    assert cluster.take_builds() == []
    assert "note: the server ignores conditional writes" in findings()


def test_doctor_finds_no_fault_with_a_sound_server_and_makes_no_store(server, use, ask, findings):
    use(server)
    assert "conditional" not in findings()
    store = ask("doctor")["store"]
    assert (store["exists"], store["writable"], store["shared"]) == (False, True, True)


def test_read_stores_may_be_on_servers(cluster, started, use):
    stores = []
    for kind in ("valkey", "minio"):
        use(started(kind))
        cluster.run(*FETCH, kind, node=kind)
        stores.append(cluster.env["JITONCE_STORE"])
    cluster.run(*FETCH, "path", env={"JITONCE_STORE": cluster.root / "site"})
    cluster.take_builds()
    env = {"JITONCE_STORE": cluster.store, "JITONCE_READ_STORES": f"{':'.join(stores)}:{cluster.root}/site"}
    assert cluster.run(*FETCH, "valkey", "minio", "path", "new", node="b", env=env).warnings == []
    assert cluster.take_builds() == ["new"]


def test_programs_on_one_node_each_use_their_own_credentials(cluster, started, use):
    use(started("minio"))
    first = cluster.start(*FETCH, stdin=subprocess.PIPE)
    first.ask("a")
    first.wait_for_answer("a")
    (warning,) = cluster.run(*FETCH, "b", env={"AWS_SECRET_ACCESS_KEY": "wrong"}).warnings
    assert "403 SignatureDoesNotMatch" in warning
    assert first.warnings == []
