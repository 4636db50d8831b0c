"""Linux's own NFS server and two of its clients. Each test boots a guest, and most wait for minutes."""

import json
import sys
from pathlib import Path

import pytest
import rigs
from harness import REPOSITORY

pytestmark = pytest.mark.long

SETUPS = {
    "default": ("", "no_root_squash"),
    "nocto": (",nocto", "no_root_squash"),
    "root_squash": ("", "root_squash"),
    "all_squash": ("", "all_squash,anonuid=61001,anongid=61001"),
}


def observe(binary, version, setup, *scenarios):
    options, export = SETUPS[setup]
    guest = ["env", f"PYTHONPATH={REPOSITORY / 'tests'}", sys.executable, Path(__file__).with_name("nfs_guest.py")]
    output = rigs.on_nfs(*guest, binary, *scenarios, mount=f"vers={version}{options}", export=export)
    print(output)
    return json.loads(output).values()


@pytest.mark.parametrize("setup", SETUPS)
@pytest.mark.parametrize("version", ["3", "4.2"])
def test_two_clients_compile_once_before_and_after_an_outage(binary, version, setup):
    many, long, outage = observe(binary, version, setup, "many_keys", "long_compile", "outage")
    assert many == {"builds": 40, "warnings": [[], []]}
    assert long == {"builds": 1, "warnings": [[], []]}
    assert outage["builds during"] == 4, "the ranks should go on without the server, each for itself"
    assert outage["builds after"] == 40
    assert [["stopped answering" in line for line in lines] for lines in outage["warnings"]] == [[True], [True]]


def test_an_entry_that_vanishes_while_it_is_read_is_a_quiet_miss(binary):
    """Version 3 has no state, so its server forgets a file that a client still has open."""
    [seen] = observe(binary, "3", "default", "vanishing_entry")
    assert seen == {"builds": 2, "warnings": []}
