"""Unprivileged users who share a node. They need no accounts: a number will do."""

import os
import shutil
import tempfile
from pathlib import Path

import environments
import pytest
from harness import WORKLOADS, Cluster, wait_until

ALICE, BOB, PROJECT = 61001, 61002, 61000
PYTHON = "/usr/bin/python3"


class Node(Cluster):
    def __init__(self, binary, root):
        super().__init__(binary, root)
        self.fetch = [PYTHON, shutil.copy(WORKLOADS / "cluster/fetch.py", root)]
        self.local("a").mkdir()
        for shared in root, self.local("a"), self.work:
            shared.chmod(0o1777)
        (self.work / "built").touch()
        (self.work / "built").chmod(0o666)
        for user in ALICE, BOB:
            self.home_of(user).mkdir()
            os.chown(self.home_of(user), user, user)

    def home_of(self, user):
        return self.root / f"home-{user}"

    def start_as(self, user, *command, umask=0o022, **env):
        env = {"HOME": self.home_of(user), "JITONCE_STORE": None, **env}
        return self.start_plain(*command, env=env, user=user, group=user, extra_groups=[PROJECT], umask=umask)

    def fetch_as(self, user, *names, **options):
        return self.start_as(user, self.binary, "run", *self.fetch, *names, **options).wait()

    def builds(self):
        return sorted((self.work / "built").read_text().split())


@pytest.fixture
def node(binary):
    if os.geteuid() != 0:
        raise environments.Unavailable("acting as other users needs root")
    environments.debian("system-python")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root:  # pytest's own is closed to others
        node = Node(binary, Path(root))
        yield node
        node.close()


def test_two_users_with_128_processes_each_never_collide(node):
    ranks = [node.start_as(user, node.binary, "run", *node.fetch, "a", "b") for user in [ALICE, BOB] * 128]
    assert {rank.wait().stderr for rank in ranks} == {""}
    assert node.builds() == ["a", "a", "b", "b"]


def test_neither_can_use_the_others_agent_scratch_or_store(node):
    node.start_as(ALICE, node.binary, "run", "sleep", 600)
    node.fetch_as(ALICE, "k")
    scratch, store = node.local("a") / f"jitonce-{ALICE}", node.home_of(ALICE) / ".cache/jitonce/store"
    [socket] = wait_until(lambda: list(scratch.glob("agents/*.sock")))

    for place in scratch, store:
        assert "Permission denied" in node.start_as(BOB, "ls", place).wait(2).stderr
    of_scratch, of_store = node.fetch_as(BOB, "k", JITONCE_STORE=store, JITONCE_LOCAL=scratch).warnings
    assert "passing over the scratch directory" in of_scratch and "cannot use the store" in of_store
    assert node.builds() == ["k", "k"]

    for path in scratch, socket.parent, socket:  # even if she opens the way to her agent
        path.chmod(0o777 if path == socket else 0o755)
    listen = (
        "import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); s.settimeout(30); s.recv(1)"
    )
    node.start_as(BOB, PYTHON, "-c", listen, socket).wait()  # it hangs up, where it would wait for her hello


def test_a_group_store_serves_the_group_whatever_the_umask(node):
    node.store.mkdir()
    os.chown(node.store, ALICE, PROJECT)
    node.store.chmod(0o2770)
    group = {"JITONCE_STORE": node.store, "JITONCE_GROUP_STORE": 1, "umask": 0o077}
    names = [f"k{i}" for i in range(300)]  # so that both write in each folder
    for user, wanted in (ALICE, names[:20]), (BOB, names), (ALICE, names):
        assert node.fetch_as(user, *wanted, **group).stderr == ""
    assert node.builds() == sorted(names)
    [refusal] = node.fetch_as(BOB, "k0", JITONCE_STORE=node.store).warnings
    assert "JITONCE_GROUP_STORE" in refusal


def test_a_read_store_serves_everyone_once_its_owner_opens_it(node):
    site = node.home_of(ALICE) / "site"
    node.fetch_as(ALICE, "common", JITONCE_STORE=site)
    node.start_as(ALICE, "chmod", "-R", "a+rX", site).wait()
    assert node.fetch_as(BOB, "common", "own", JITONCE_READ_STORES=site).stderr == ""
    assert node.builds() == ["common", "own"]
    assert [len(list(path.rglob("*.entry"))) for path in (site, node.home_of(BOB))] == [1, 1]


def test_pods_with_different_users_share_a_volume_that_they_vouch_for(node):
    """Kubernetes gives every file of a volume to the pod's fsGroup, and lets that group write it."""
    node.store.mkdir()
    os.chown(node.store, 0, PROJECT)
    node.store.chmod(0o2775)
    [refusal] = node.fetch_as(ALICE, "refused", JITONCE_STORE=node.store).warnings
    assert "JITONCE_TRUST_STORE=1" in refusal
    names = [f"k{i}" for i in range(30)]
    for user, wanted in (ALICE, names[:20]), (BOB, names), (ALICE, names):
        assert node.fetch_as(user, *wanted, JITONCE_STORE=node.store, JITONCE_TRUST_STORE=1).stderr == ""
    assert node.builds() == sorted(["refused", *names])


@pytest.mark.parametrize("umask", [0o177, 0o777], ids=oct)
def test_a_first_run_under_a_strict_umask_breaks_no_later_one(node, umask):
    shown = node.start_as(ALICE, node.binary, "run", "sh", "-c", "umask", umask=umask).wait()
    assert (int(shown.stdout, 8), shown.stderr) == (umask, "")
    assert node.fetch_as(ALICE, "first", umask=umask).stderr == ""
    assert node.fetch_as(ALICE, "first", "second").stderr == ""
    wait_until(lambda: not node.agents())
    assert node.fetch_as(ALICE, "first", "second", JITONCE_LOCAL=node.home_of(ALICE) / "other-node").stderr == ""
    assert node.builds() == ["first", "second"]
