"""The `builders` setting serves a tool that jitonce does not know."""

import json
import sys

import pytest

# It takes its compiler for one word, builds in place with no lock, and quotes its source's path.
TOOL = """
import ctypes, os, subprocess
directory = os.environ["TOOL_DIR"]
with open(f"{directory}/k.c", "x") as source:
    source.write('#include "number.h"\\nconst char *name = __FILE__; int k(void) { return N + MORE; }')
subprocess.check_call([os.environ["TOOL_CC"], "-g", "-I.", "-fPIC", "-shared", source.name, "-o", f"{directory}/k.so"])
print(ctypes.CDLL(f"{directory}/k.so").k(), flush=True)
"""


@pytest.fixture(autouse=True)
def setting(cluster):
    (cluster.work / "jitonce.toml").write_text('[builders.tool]\ndirectory = "TOOL_DIR"\ncc = "TOOL_CC"\n')
    cluster.env["TOOL_CC"] = "gcc -DMORE=1"


def test_each_process_has_a_directory_and_they_compile_once(cluster, tools):
    twice = ["sh", "-c", '"$0" -c "$1" && "$0" -c "$1"', sys.executable, TOOL]
    forking = [sys.executable, "-c", f"import os\nchild = os.fork()\n{TOOL}\nassert not child or not os.wait()[1]"]
    nested = [cluster.binary, "run", sys.executable, "-c", TOOL]
    assert tools.check(*cluster.together([twice, forking, nested]), prints=101) == ["k.c"]
    assert tools.check(cluster.start(*twice, env={"TOOL_CC": "gcc -DMORE=2"}), prints=102) == ["k.c"]


def test_a_program_that_is_not_python(cluster, tools):
    script = 'cd "$TOOL_DIR" && echo "char *name = __FILE__;" >k.c && "$TOOL_CC" -g -c "$PWD/k.c" -o k.o && echo built'
    assert tools.check(*cluster.together([["sh", "-c", script]] * 2, env={"TOOL_CC": None}), prints="built") == ["k.c"]


def test_it_can_be_left_alone_and_doctor_lists_it(cluster):
    assert cluster.run("--runtimes=-tool", "sh", "-c", 'echo "$TOOL_DIR$TOOL_CC"').stdout == "gcc -DMORE=1\n"
    rows = json.loads(cluster.jitonce("doctor", "--json", env={"PATH": ""}, status=None).stdout)["runtimes"]
    assert [row["gets"] for row in rows if row["name"] == "tool"] == ["once"]
