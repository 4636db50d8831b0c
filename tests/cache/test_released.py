"""The first release and this build open each other's files, and share a store at the same time.

The release is built from the repository's history, so these tests need a full clone.
"""

import json
import shutil
import subprocess

import pytest
from harness import FETCH, REPOSITORY, wait_until

RELEASE = "438daa9"
MANY = [f"k{i}" for i in range(40)]  # enough to be packed

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    source = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=REPOSITORY, check=True, stdout=subprocess.PIPE)
    subprocess.run(["tar", "-x"], cwd=source, input=archive.stdout, check=True)
    subprocess.run(["make", "--silent", "jitonce"], cwd=source, check=True)
    return source / "jitonce"


class Version:
    """One of the two binaries, which runs on a node of its own unless it is told otherwise."""

    def __init__(self, cluster, binary, node):
        self._cluster, self._binary, self.node = cluster, binary, node

    def start(self, *words, flags=(), **options):
        return self._cluster.start_plain(self._binary, "run", *flags, *FETCH, *words, **{"node": self.node, **options})

    def builds(self, *words, **options):
        """Run a job to the end of its agent, and return what it compiled."""
        assert self.start(*words, **options).wait().stderr == ""
        wait_until(lambda: not self._cluster.agents())
        return self._cluster.take_builds()

    def command(self, *arguments):
        done = self._cluster.run_plain(self._binary, *arguments, "--json", node="login")
        assert done.stderr == ""
        return json.loads(done.stdout)


@pytest.fixture(params=["released first", "released second"])
def versions(request, cluster, binary, released):
    pair = [Version(cluster, released, "old"), Version(cluster, binary, "new")]
    return pair if request.param == "released first" else pair[::-1]


def without_new_fields(new, old):
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: without_new_fields(value, old[name]) for name, value in new.items() if name in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(without_new_fields, new, old))
    return new


def assert_they_agree(versions, commands=("ls", "verify", "stats", "explain")):
    for command in commands:
        answers = {version.node: version.command(command) for version in versions}
        assert without_new_fields(answers["new"], answers["old"]) == answers["old"]


def test_entries_packs_and_journals(cluster, versions):
    first, second = versions
    assert first.builds(*MANY) == sorted(MANY)
    assert first.builds("loose") == ["loose"]
    assert (len(list(cluster.store.glob("v1/packs/*.pack"))), len(cluster.entry_files())) == (1, 1)
    assert_they_agree(versions)

    more = [f"more{i}" for i in range(40)]
    assert second.builds(*MANY, "loose", *more) == sorted(more)
    assert list(cluster.store.glob("v1/packs/*.catalog"))
    assert first.builds(*MANY, "loose", *more, node="fresh") == []
    assert_they_agree(versions)
    stats = second.command("stats")
    assert (stats["entries"], stats["compiles"], stats["hits"]) == (81, 81, 41 + 81)


def test_the_node_tier(cluster, versions):
    first, second = versions
    first.builds("k")
    cluster.entry_files()[0].unlink()
    assert second.builds("k", node=first.node) == []


def test_marks(cluster, versions):
    first, second = versions
    second.builds(*MANY)
    # The second's node keeps a copy of the old entry, whose size is wrong from now on.
    assert first.builds("--size=2000", "k7", flags=["--mode=recache"]) == ["k7"]
    assert second.builds("--size=2000", "k7") == []
    first.command("rm", "--name=k8")
    assert second.builds("k8", "k9") == ["k8"]


@pytest.mark.parametrize("fate", ["finishes", "dies"])
def test_leases(cluster, versions, fate):
    first, second = versions
    holder = first.start("--until=go", "k")
    wait_until(cluster.take_builds)
    waiter = second.start("ready", "k")
    wait_until(cluster.take_builds)
    beats = set()
    wait_until(lambda: beats.update(cluster.store.glob("v1/objects/*/*.beat")) or len(beats) > 10)
    assert cluster.take_builds() == []  # for longer than a silent lease lasts
    if fate == "dies":
        holder.kill()
    (cluster.work / "go").touch()
    assert waiter.wait().stderr == ""
    assert cluster.take_builds() == (["k"] if fate == "dies" else [])
    holder.wait(status=None)
    assert not list(cluster.store.glob("v1/objects/*/*.lease"))


def test_a_storm_of_both(cluster, versions):
    ranks = [version.start("--seconds=0.05", *MANY[::order]) for version in versions for order in (1, -1, 1)]
    assert [rank.wait().stderr for rank in ranks] == [""] * 6
    assert cluster.take_builds() == sorted(MANY)


def test_an_export(cluster, versions):
    first, second = versions
    first.builds(*MANY)
    first.builds("loose")
    first.command("export", "kernels.tar.zst")
    shutil.rmtree(cluster.store)
    assert second.command("import", "kernels.tar.zst")["entries"] == 41
    assert second.builds(*MANY, "loose") == []


def test_a_configuration(cluster, binary, released):
    shutil.copy(REPOSITORY / "internal/config/testdata/format1.toml", cluster.work / "jitonce.toml")
    old, new = (Version(cluster, path, "a").command("config") for path in (released, binary))
    assert old.items() <= new.items()
    assert old["salt"]["value"] == "trial 2"


def test_the_release_passes_over_hints(cluster, binary, released):
    old, new = Version(cluster, released, "old"), Version(cluster, binary, "new")
    refuse = "from _jitonce import client; client.get(client.Key('fetch', 'k', {'source': 'k'})).refuse('a test')"
    cluster.run(FETCH[0], "-c", refuse, node=new.node)
    [mark] = cluster.store.glob("v1/objects/*/*.unstorable")
    mark.with_suffix(".0123456789abcdef.record").touch(0o600)
    assert (old.command("verify")["problems"], old.command("gc")["kept"]["entries"]) == ([], 0)
    assert (old.builds("k"), new.builds("k")) == (["k"], [])
    assert_they_agree([old, new], ["ls", "verify", "explain"])
    # The release counts a compile that could not be stored among the others.
    counts = [(stats["compiles"], stats["bypasses"]) for stats in (old.command("stats"), new.command("stats"))]
    assert counts == [(2, 0), (1, 1)]
