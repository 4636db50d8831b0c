"""Code that holds addresses, or calls functions by name, is loaded and works on this process's objects."""

import probed
import pytest
from harness import WORKLOADS

PROGRAMS = sorted((WORKLOADS / "numba/relinked").glob("*.py"))


def test_the_second_run_is_right_and_compiles_nothing(cluster, program):
    compiles = []
    for step in (1, 2):
        command = program("run_twice", step, *PROGRAMS)
        process = cluster.run(*command, node=f"node{step}", env={"PYTHONPATH": probed.PATH})
        assert (process.stdout, process.warnings) == ("", []), process.stderr
        compiles.append(cluster.take_numba_compiles())
    assert (len(compiles[0]) > 30, compiles[1]) == (True, [])


def test_the_reader_of_symbols(cluster, newest):
    assert cluster.run(*newest("object_symbols")).warnings == []


@pytest.mark.long
def test_an_edited_caller_of_a_stored_cycle_is_compiled_once(cluster, newest):
    compiles = []
    for version in (1, 2, 2):
        cluster.run(*newest("cycle_caller", version))
        compiles.append(probed.names_compiled(cluster))
    assert compiles == [["caller", "even", "odd"], ["caller"], []]
