"""Each runtime compiles once for the cluster, sees every edit, and survives a killed builder."""

import json

import pytest
from builders.toolchain import modules
from harness import files_under, wait_until


def runtimes(*names, quick=()):
    return [pytest.param(name, marks=[] if name in quick else [pytest.mark.long]) for name in names]


ALL = ("pyximport", "inline", "autowrap", "codepy", "devito", "pytensor")


@pytest.mark.parametrize("runtime", runtimes(*ALL, quick=["pyximport", "codepy"]))
def test_four_cold_processes_compile_once_and_an_edit_compiles_again(cluster, tools, runtime):
    cold = tools.check(*cluster.together([modules(runtime)] * 4), prints=101)
    assert tools.check(cluster.start(*modules(runtime), node="c"), prints=101) == []
    assert cold and cold == tools.check(cluster.start("--mode=nocache", *modules(runtime)), prints=101)

    tools.set_number(200)
    assert tools.check(cluster.start(*modules(runtime)), prints=201)
    assert "number.h` changed" in cluster.jitonce("explain").stdout
    assert tools.check(cluster.start(*modules(runtime, 2)), prints=202)


@pytest.mark.long
@pytest.mark.parametrize("runtime", ALL)
def test_one_cold_process_compiles_what_it_would_without_jitonce(cluster, tools, runtime):
    plain = tools.check(cluster.start_plain(*modules(runtime)), prints=101)
    assert len(plain) == len(tools.check(cluster.start(*modules(runtime)), prints=101)) > 0


@pytest.mark.parametrize("runtime", runtimes(*ALL, "dace", "ffcx", quick=["codepy"]))
def test_a_killed_builder_blocks_nobody(cluster, tools, runtime):
    tools.hold()
    leader = cluster.start(*modules(runtime))
    tools.wait_for_first(leader)
    follower = cluster.start(*modules(runtime), node="b")
    leader.kill()
    tools.release()
    result = 2 if runtime == "ffcx" else 101
    tools.check(follower, prints=result)
    assert [name for name in tools.check(cluster.start(*modules(runtime)), prints=result) if name != "link"] == []


@pytest.mark.parametrize("runtime", runtimes("pyximport", "inline", "codepy", "devito", "pytensor", quick=["codepy"]))
def test_a_runtime_that_is_left_alone_keeps_its_own_cache(cluster, tools, runtime):
    name = "cython" if runtime in ("pyximport", "inline") else runtime
    assert tools.check(cluster.start(f"--runtimes=-{name}", *modules(runtime)), prints=101)
    assert tools.check(cluster.start_plain(*modules(runtime)), prints=101) in ([], ["probe"])
    assert cluster.entry_files() == []


@pytest.mark.long
@pytest.mark.parametrize("runtime", ["pyximport", "inline", "ffcx"])
def test_a_node_without_a_compiler_loads_from_the_runtimes_own_cache(cluster, tools, runtime):
    result = 2 if runtime == "ffcx" else 101
    tools.check(cluster.start_plain(*modules(runtime)), prints=result)
    assert (
        tools.check(cluster.start("--runtimes=-pocl", *modules(runtime), env={"PATH": "/nowhere"}), prints=result) == []
    )


def test_a_directory_goes_with_its_process_but_a_fork_has_its_own(cluster, tools):
    python, program, *_ = modules("codepy")
    script = f"""
import os, runpy
build = runpy.run_path({str(program)!r})["with_codepy"]
assert build(1) == 101
if os.fork() == 0:
    assert build(2) == 102
    raise SystemExit
assert os.wait()[1] == 0
open("number.h", "w").write("#define N 200")
build(1)
"""
    cluster.start("sh", "-c", '"$0" -c "$1" && touch ended && sleep 600', python, script)
    wait_until((cluster.work / "ended").exists)
    assert tools.take() == ["k.c"] * 3
    assert len(files_under(cluster.local("a"), "k.so")) == 1  # the parent's, since a fork might still have needed it


def test_a_compiler_that_the_program_runs_itself_is_not_touched(cluster, tools):
    python, program, *_ = modules("codepy")
    (cluster.work / "own.c").write_text("int own;")
    script = f"""
import os, runpy, subprocess
before = dict(os.environ)
runpy.run_path({str(program)!r})["with_codepy"](1)
assert dict(os.environ) == before
for _ in range(2):
    subprocess.run(["gcc", "-c", "own.c", "-o", "own.o"], check=True)
    subprocess.run(["make", "-sB", "own.o"], check=True)
"""
    assert cluster.run(python, "-c", script).warnings == []
    assert tools.take() == ["k.c", *["own.c"] * 4]
    assert len(cluster.entry_files()) == 1


def test_doctor_tries_the_hooks_of_the_runtimes_that_it_finds(cluster):
    path = f"{modules('devito')[0].parent}:{cluster.env['PATH']}"
    rows = json.loads(cluster.jitonce("doctor", "--json", env={"PATH": path}).stdout)["runtimes"]
    found = {row["name"] for row in rows if row["version"] and (row["gets"], row["trial"]) == ("once", "hooked")}
    assert found >= {"codepy", "cython", "devito", "sympy"}
