"""Whatever breaks, the program gets the right bytes, for at most one warning and some compiles."""

import os
import shutil
import signal
import sys
from pathlib import Path

import environments
import pytest
from harness import FETCH, wait_until

DAMAGE = {
    "cut short": lambda path: os.truncate(path, path.stat().st_size // 2),
    "emptied": lambda path: os.truncate(path, 0),
    "altered": lambda path: path.write_bytes(path.read_bytes().replace(b"...", b"!!!", 1) or b"junk"),
    "deleted": Path.unlink,
}


def in_mount_namespace(mount, *command):
    """A command line that first runs `mount`, which nothing else on the machine sees."""
    if os.geteuid() != 0:
        raise environments.Unavailable("mounting needs root")
    return ["unshare", "--mount", "sh", "-ec", f'{mount}; exec "$@"', "-", *command]


@pytest.mark.parametrize("kernels", [2, 40], ids=["loose", "packed"])
def test_any_file_may_be_damaged(cluster, kernels):
    names = [f"k{i}" for i in range(kernels)]
    for node, damage in enumerate(DAMAGE.values()):
        cluster.store = cluster.env["JITONCE_STORE"] = cluster.root / f"store-{node}"
        cluster.run(*FETCH, *names, node=node)
        wait_until(lambda: kernels == 2 or not cluster.entry_files())
        for path in [*cluster.store.rglob("*"), *cluster.local(node).rglob("*")]:
            if path.is_file():
                damage(path)
        assert cluster.run(*FETCH, *names, node=node).stderr == ""
        assert len(cluster.take_builds()) > kernels
        cluster.run(*FETCH, *names, node=node)
        cluster.run(*FETCH, *names, node=f"new-{node}")
        assert cluster.take_builds() == []


def test_damaged_hooks_are_installed_again(cluster):
    cluster.run(*FETCH, "k")
    for damage in DAMAGE["cut short"], DAMAGE["deleted"]:
        damage(next(cluster.home.rglob("tickets.py")))
        assert cluster.run(*FETCH, "k").stderr == ""
    assert cluster.take_builds() == ["k"]


@pytest.mark.parametrize(
    "mount",
    [
        "mount -t tmpfs -o size=4k,mode=700 none $JITONCE_STORE; head -c 4096 /dev/zero >$JITONCE_STORE/filler",
        "mount -t tmpfs -o ro,mode=700 none $JITONCE_STORE",
        "export JITONCE_STORE=/proc/nowhere/store",
        "mount -t tmpfs -o ro,mode=700 none $HOME; unset JITONCE_STORE",
    ],
    ids=["full", "read-only", "missing", "unwritable home"],
)
def test_a_store_that_cannot_be_written_costs_one_warning(cluster, mount):
    cluster.store.mkdir(0o700)
    ranks = ["sh", "-c", '"$@" & "$@" && wait $!', "-", *FETCH, "a", "b"]
    job = cluster.run_plain(*in_mount_namespace(mount, cluster.binary, "run", *ranks))
    assert (len(job.stderr.splitlines()), len(job.warnings), cluster.take_builds()) == (1, 1, ["a", "b"])


def test_a_killed_agent_costs_one_warning(cluster):
    leader = cluster.start(*FETCH, "--until=go", "a", "b")
    wait_until(lambda: list(cluster.store.glob("v1/objects/*/*.beat")))
    os.kill(cluster.agents()[0], signal.SIGKILL)
    wait_until(lambda: not cluster.agents())
    (cluster.work / "go").touch()
    [warning] = leader.wait().warnings
    assert "lost the agent" in warning
    assert cluster.run(*FETCH, "a", "b").stderr == ""
    assert cluster.take_builds() == ["a", "a", "b"]


def test_a_store_that_a_stranger_could_write_is_not_loaded_from(cluster):
    cluster.run(*FETCH, "k")
    cluster.store.chmod(0o777)
    [warning] = cluster.run(*FETCH, "k", node="b").warnings
    assert "chmod" in warning and "JITONCE_TRUST_STORE=1" in warning
    assert cluster.take_builds() == ["k", "k"]
    assert cluster.run(*FETCH, "k", node="c", env={"JITONCE_TRUST_STORE": 1}).stderr == ""
    assert cluster.take_builds() == []


def test_a_scratch_directory_that_a_stranger_could_write_is_not_loaded_from(cluster):
    cluster.run(*FETCH, "k")
    wait_until(lambda: not cluster.agents())
    for path in cluster.entry_files():
        path.unlink()
    next(cluster.local("a").iterdir()).chmod(0o777)
    cluster.run(*FETCH, "k")
    assert cluster.take_builds() == ["k", "k"]


def test_a_copied_environment_does_not_lead_into_a_strangers_directory(cluster):
    saved = dict(pair.split("=", 1) for pair in cluster.run("env", "-0").stdout.split("\0") if pair)
    wait_until(lambda: not cluster.agents())
    [squatted] = cluster.local("a").iterdir()
    squatted.chmod(0o777)
    ask = "from _jitonce import client; print(client.call('directory', {'name': 'code', 'scope': 'process'})['path'])"
    directory = Path(cluster.run_plain(sys.executable, "-c", ask, env=saved).stdout.strip())
    assert directory.is_relative_to(cluster.local("a"))
    assert not directory.is_relative_to(squatted)


def test_nor_do_its_variables_for_the_runtimes_own_caches(cluster):
    saved = dict(pair.split("=", 1) for pair in cluster.run("env", "-0").stdout.split("\0") if pair)
    wait_until(lambda: not cluster.agents())
    [squatted] = cluster.local("a").iterdir()
    squatted.chmod(0o777)
    show = "import os; print(os.environ['TRITON_CACHE_DIR'], os.environ['TORCHINDUCTOR_CACHE_DIR'])"
    for directory in map(Path, cluster.run_plain(sys.executable, "-c", show, env=saved).stdout.split()):
        assert directory.is_relative_to(cluster.local("a")) and not directory.is_relative_to(squatted)


def test_unfit_scratch_directories_are_passed_over(cluster):
    unfit = {"SLURM_TMPDIR": "noexec", "FLUX_JOB_TMPDIR": "full", "PBS_JOBFS": "foreign", "LSCRATCH": "squatted"}
    env = {name: cluster.work / directory for name, directory in {**unfit, "TMPDIR": "long" * 40}.items()}
    for directory in env.values():
        directory.mkdir()
    prepare = """
        mount --bind noexec noexec; mount -o remount,bind,noexec noexec
        mount -t tmpfs -o size=4k none full; head -c 4096 /dev/zero >full/filler
        chown 1234 foreign
        for name in '' -1 -2 -3 -4 -5 -6 -7; do install -d -o 1234 squatted/jitonce-0$name; done"""
    command = in_mount_namespace(prepare, cluster.binary, "run", *FETCH, "k")
    assert cluster.run_plain(*command, env={**env, "JITONCE_LOCAL": None}).stderr == ""
    assert [path.relative_to(cluster.work).parts[0] for path in cluster.work.rglob("*.entry")] == ["long" * 40]


def test_an_entry_that_raises_while_loading_is_a_miss(cluster):
    script = """if True:
        import sys
        from _jitonce import client
        print(client.once(client.Key("t", "k", {}), load=int, build=sys.argv[1].encode, dump=bytes))"""
    outputs = [cluster.run(sys.executable, "-c", script, built).stdout for built in ("junk", "1", "2")]
    assert outputs == ["b'junk'\n", "b'1'\n", "1\n"]


def test_large_entries_never_sit_in_the_agents_memory(cluster):
    cluster.start("sleep", 600)
    script = """if True:
        from _jitonce import client
        for size in 200 << 20, 200 << 20, (1 << 30) + 1:
            key = client.Key("t", "k", {"size": str(size)})
            print(client.once(key, load=lambda _: "hit", build=lambda: "compile", dump=lambda _: bytes(size)))"""
    assert cluster.run(sys.executable, "-c", script).stdout.split() == ["compile", "hit", "compile"]
    status = Path(f"/proc/{cluster.agents()[0]}/status").read_text()
    assert int(status.split("VmHWM:")[1].split()[0]) < 64 << 10
    assert len(cluster.entry_files()) == 1
    shutil.rmtree(cluster.store)


def test_a_node_that_dies_holding_a_lease_is_taken_over(cluster):
    """The nodes have different names, so only the lack of beats can tell the waiter."""
    leader = cluster.start_plain(
        "unshare", "--uts", *in_mount_namespace("hostname doomed", cluster.binary, "run", *FETCH, "--until=never", "k")
    )
    wait_until(lambda: list(cluster.store.glob("v1/objects/*/*.beat")))
    [agent] = cluster.agents()
    waiter = cluster.start("--max-wait=30s", *FETCH, "k", node="b")
    os.kill(agent, signal.SIGKILL)
    leader.kill()
    assert waiter.wait().stderr == ""
    [event] = wait_until(cluster.events)
    assert (event["reason"], event["waited"] < 30) == ("the peer that was compiling it died", True)
    assert not list(cluster.store.glob("v1/objects/*/*.lease"))
