"""The promises that every adapter keeps. Scenarios follow one another in a test, since starting a runtime is dear."""

import pytest
from compiles import Compiles, wait_until_idle
from conformance.adapters import ADAPTERS
from harness import wait_until


@pytest.fixture(params=[pytest.param(adapter, id=adapter.name, marks=adapter.marks) for adapter in ADAPTERS])
def adapter(request):
    return request.param


@pytest.fixture
def command(adapter, cluster):
    return adapter.command(cluster)


def race(cluster, compiles, *command):
    """Start the command on two nodes. Return the one that stalls in its compile, and the one that waits for it."""
    compiles.hold()
    racers = {node: cluster.start(*command, node=node, env={"LABEL": node}) for node in "ab"}
    leader = racers.pop(compiles.wait_for_first(*racers.values()))
    [follower] = racers.values()
    wait_until_idle(follower)
    return leader, follower


def test_an_entry_from_its_compile_to_its_repair(cluster, adapter, command):
    compiles = Compiles(cluster)
    # These two keep their own caches outside HOME, where the next test run would find them.
    own_caches = dict.fromkeys(["NUMBA_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"], cluster.home)
    expected = cluster.run_plain(*command, env=own_caches).stdout
    everything = compiles.take()
    assert expected and len(everything) == adapter.compiles

    def check(*processes, compiled, scenario):
        assert [process.wait().stdout for process in processes] == [expected] * len(processes), scenario
        assert [process.warnings for process in processes] == [[]] * len(processes), scenario
        assert compiles.take() == compiled, scenario

    racers = race(cluster, compiles, *command)
    compiles.release()
    check(*racers, compiled=everything, scenario="once across two nodes")

    check(cluster.start(*command, node="c"), compiled=[], scenario="none warm")

    entries = cluster.entry_files()
    check(cluster.start("--mode", "nocache", *command, node="c"), compiled=everything, scenario="nocache")
    assert cluster.entry_files() == entries

    for entry in entries:
        content = bytearray(entry.read_bytes())
        content[len(content) // 2] ^= 1
        entry.unlink()
        entry.write_bytes(content)
    check(cluster.start(*command, node="d"), compiled=everything, scenario="a damaged entry")
    check(cluster.start(*command, node="e"), compiled=[], scenario="a repaired entry")


def test_a_failed_compile_and_a_killed_leader_block_nobody(cluster, adapter, command):
    compiles = Compiles(cluster)
    leader, follower = race(cluster, compiles, *command, "broken")
    # Both get past the kernel that cannot compile, though neither has exited.
    wait_until(lambda: "refused" in leader.stderr and "refused" in follower.stderr, timeout=300)
    wait_until_idle(follower)
    assert len(compiles.take()) == 1

    leader.kill()
    compiles.release()
    assert follower.wait().stdout
    assert len(compiles.take()) == adapter.compiles
    assert cluster.entry_files()
