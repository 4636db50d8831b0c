"""Each way in which Numba's own shared cache fails, without jitonce and with it."""

import pytest
from probed import names_compiled

# Commas join the roles that run together, and spaces separate steps.
FAULTS = [
    ("gufunc_race", "slow,fast check"),
    ("index_race", "int,float check"),
    ("symbol_clash", "twice thrice caller"),
    ("symbol_clash", "fork"),
    ("mutual_recursion", "even,odd even"),
    ("stale_keys", "1 2"),
]


def steps(program, name, roles):
    return [[program(name, role) for role in step.split(",")] for step in roles.split()]


@pytest.mark.parametrize(("name", "roles"), FAULTS)
def test_the_fault_is_gone(cluster, program, name, roles):
    for commands in steps(program, name, roles):
        assert [process.warnings for process in cluster.together(commands)] == [[]] * len(commands)


@pytest.mark.parametrize(("name", "roles"), FAULTS)
def test_the_fault_is_there_without_jitonce(cluster, newest, own_cache, name, roles):
    for commands in steps(newest, name, roles):
        started = [cluster.start_plain(*command, env=own_cache) for command in commands]
        statuses = [process.wait(None).status for process in started]
    assert any(statuses)


@pytest.mark.parametrize("fate", ["die", "fail", "stall"])
def test_the_follower_of_a_lost_leader_finishes(cluster, program, fate):
    leader = cluster.start(*program("lost_leader", fate))
    patience = {"JITONCE_MAX_WAIT": "2s"} if fate == "stall" else {}
    cluster.run(*program("lost_leader", "follow"), node="b", env=patience)
    leader.wait(-9 if fate == "die" else 0)
    assert names_compiled(cluster) == ["increment"] * (2 if fate == "stall" else 1)
