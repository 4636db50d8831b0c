"""A server that is down, hung, full or refuses us costs one warning that names the cause."""

import subprocess

import pytest
import servers
from harness import FETCH, wait_until

KERNELS = [f"k{i}" for i in range(20)]


def the_warning(cluster, *options, **keywords):
    (warning,) = cluster.run(*FETCH, *options, *KERNELS, **keywords).warnings
    assert cluster.take_builds() == sorted(KERNELS)
    return warning


def test_a_server_that_is_down(cluster, server, findings):
    cluster.env.update(server.new_store(servers.free_port()))
    assert "connection refused" in the_warning(cluster)
    assert "connection refused" in cluster.jitonce("ls", status=1).stderr
    assert "problem: the store cannot be used: dial tcp" in findings(status=1)


def test_a_server_that_hangs_in_mid_job_is_used_again_when_it_answers(cluster, server, use, ask):
    use(server)
    job = cluster.start(*FETCH, stdin=subprocess.PIPE)

    def fetch(*names):
        job.ask(*names)
        job.wait_for_answer(*names)

    fetch("before")
    with server.frozen():
        fetch(*KERNELS)
    (warning,) = job.warnings
    assert "stopped answering" in warning
    wait_until(lambda: len(ask("ls")) == 1 + len(KERNELS))  # they are uploaded, with no further request


def test_a_server_that_goes_down_in_mid_job_is_not_asked_for_each_kernel(cluster, server, use):
    proxy = use(server, delay=0)
    job = cluster.start(*FETCH, stdin=subprocess.PIPE)
    job.ask("before")
    job.wait_for_answer("before")
    proxy.answer = lambda _: server.failure
    proxy.requests.clear()
    job.ask(*KERNELS)
    job.wait_for_answer(*KERNELS)
    assert len(job.warnings) == 1
    assert len([request for request in proxy.requests if b"objects" in request]) <= 4


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"AWS_ACCESS_KEY_ID": "nobody"}, "403 InvalidAccessKeyId; check the AWS credentials"),
        ({"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}, "no AWS credentials were found"),
        ({"AWS_PROFILE": "missing"}, "failed to get shared config profile, missing"),
        ({"JITONCE_STORE": "s3://missing"}, "NoSuchBucket; make the bucket"),
    ],
)
def test_s3_refuses_us(cluster, started, use, change, cause):
    use(started("minio"))
    assert cause in the_warning(cluster, env=change)


def test_a_command_does_not_take_an_outage_for_unreadable_entries(cluster, server, use, ask):
    proxy = use(server, delay=0)
    cluster.run(*FETCH, "k")
    proxy.answer = lambda request: b".entry" in request and server.failure
    for command in (["ls"], ["rm", "--runtime", "unreadable"], ["verify", "--fix"]):
        assert "cannot read the store's entries" in cluster.jitonce(*command, status=1).stderr
    proxy.answer = lambda _: None
    assert len(ask("ls")) == 1


def test_a_web_page_is_not_an_empty_store(cluster, started, use):
    use(
        started("minio"),
        answer=lambda _: b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 13\r\n\r\n<html></html>",
    )
    assert "no listing" in the_warning(cluster)


@pytest.mark.parametrize(
    ("login", "db", "cause"),
    [
        ("", 0, "wants a password"),
        (":wrong@", 0, "refused the user or the password"),
        (f":{servers.PASSWORD}@", 999, "no database with that number"),
    ],
)
def test_valkey_refuses_us(cluster, started, login, db, cause):
    assert cause in the_warning(
        cluster, env={"JITONCE_STORE": f"redis://{login}127.0.0.1:{started('valkey').port}/{db}"}
    )


def test_a_full_valkey_can_be_emptied(cluster, tmp_path, closing, use, ask, findings):
    use(server := closing(servers.Valkey(tmp_path / "server")))
    cluster.run(*FETCH, "--size=1000000", "old")
    cluster.take_builds()
    server.ask("config", "set", "maxmemory", "1mb")
    assert "memory is full" in the_warning(cluster)
    assert "problem: the server's memory is full" in findings(status=1)
    assert ask("rm", "--all")["removed"]["entries"] == 1


def test_a_full_bucket(cluster, started, use):
    full = b"HTTP/1.1 507 Insufficient Storage\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
    use(started("minio"), answer=lambda request: request.startswith(b"PUT") and full)
    assert "the bucket is full" in the_warning(cluster)


def test_an_entry_that_is_too_large_stays_on_its_node_and_the_rest_are_shared(
    cluster, tmp_path, closing, use, findings
):
    use(closing(servers.Valkey(tmp_path / "server", "--proto-max-bulk-len", "2mb")))
    both = f"{FETCH[0]} {FETCH[1]} --size=6000000 large && {FETCH[0]} {FETCH[1]} small"
    (warning,) = cluster.run("sh", "-c", both).warnings
    assert "proto-max-bulk-len" in warning
    for node in "ab":
        cluster.run("sh", "-c", both, node=node)
    assert cluster.take_builds() == ["large", "large", "small"]
    assert "note: the server takes no entry above 2" in findings()


def test_an_evicted_entry_is_compiled_again(cluster, tmp_path, closing, use, ask, findings):
    server = closing(servers.Valkey(tmp_path / "server", "--maxmemory", "8mb", "--maxmemory-policy", "allkeys-random"))
    use(server)
    for node in "ab":
        assert cluster.run(*FETCH, "--size=1000000", *KERNELS, node=node).warnings == []
    assert len(KERNELS) < len(cluster.take_builds()) <= 2 * len(KERNELS)
    assert ask("verify")["problems"] == []
    assert "note: the server evicts" in findings()


def test_no_entry_outlives_the_eviction_of_the_revocations(cluster, tmp_path, closing, use):
    use(server := closing(servers.Valkey(tmp_path / "server")))
    cluster.run(*FETCH, "k")
    wait_until(lambda: not cluster.agents())
    assert server.ask("del", "{jitonce}:index").strip() == "1"
    assert ".entry" in server.ask("keys", "*")
    cluster.run(*FETCH, "k")
    assert cluster.take_builds() == ["k", "k"]
