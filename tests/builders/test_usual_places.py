"""Programs and people still find the files of Devito and DaCe where they expect them."""

import os
import shutil

import pytest
from builders.toolchain import PROGRAMS, modules, python

pytestmark = pytest.mark.long

DACE = """
import sys, dace, numpy

def make(value):
    @dace.program
    def stamp(out: dace.float64[1]):
        out[:] = value
    return stamp.to_sdfg()

def result(compiled):
    out = numpy.zeros(1)
    compiled(out=out)
    return int(out[0])

print(eval(sys.argv[1]))
"""


def test_devitos_backdoor_runs_an_edited_source(cluster, tools):
    tools.check(cluster.start(*modules("devito")), prints=101)
    [source] = cluster.env["TMPDIR"].glob("devito-jitcache-*/*.c")
    assert source.with_suffix(".so").exists()
    source.write_text(source.read_text().replace("shift(", "7 + shift("))
    tools.check(cluster.start(*modules("devito"), env={"DEVITO_JIT_BACKDOOR": 1}), prints=108)
    tools.check(cluster.start(*modules("devito")), prints=101)
    assert "7 + shift(" in source.read_text()


def test_a_pickled_operator_runs_on_another_node(cluster, tools):
    build = "from devito import *; f = Function(name='f', grid=Grid((2, 2))); op = Operator(Eq(f, 3)); op()"
    cluster.run(python("devito"), "-c", f"{build}; import pickle; pickle.dump(op, open('op', 'wb'))")
    tools.take()
    load = "import pickle; op = pickle.load(open('op', 'rb')); op(); print(op.input[0].data[0, 0])"
    process = cluster.start(python("devito"), "-c", load, node="b", env={"TMPDIR": cluster.home})
    assert tools.check(process, prints=3.0) == []


def test_devito_keeps_its_own_cache_for_a_compiler_that_cannot_be_shared(cluster, tools):
    (tools.bin / "vendor-compiler").write_text('#!/bin/sh\nexec gcc "$@"\n')
    (tools.bin / "vendor-compiler").chmod(0o755)
    env = {"CC": "vendor-compiler", "CFLAGS": None}
    cluster.run(python("devito"), PROGRAMS / "devito_killed.py", "die", env=env, status=-9)
    for compiles in (1, 0):
        process = cluster.start(python("devito"), PROGRAMS / "devito_killed.py", "run", env=env)
        assert len(tools.check(process, prints="ok")) == compiles


def test_devito_takes_a_link_for_its_compiler_without_jitonce_run(cluster, tools):
    (cluster.home / "gcc").symlink_to(cluster.binary)
    for node, compiles in (("a", 1), ("b", 0)):
        (cluster.root / node).mkdir()
        env = {"CC": cluster.home / "gcc", "TMPDIR": cluster.root / node}
        assert len(tools.check(cluster.start_plain(*modules("devito"), env=env, node=node), prints=101)) == compiles


def test_dace_shares_compiles_and_sees_an_edited_header(cluster, tools):
    def compiles(*processes, prints):
        return [name for name in tools.check(*processes, prints=prints) if name != "link"]

    assert compiles(*cluster.together([modules("dace")] * 2), prints=101) == ["dacestub.cpp", "piece1.cpp"]
    assert tools.check(cluster.start(*modules("dace")), prints=101) == []
    assert compiles(cluster.start(*modules("dace"), node="c"), prints=101) == []
    tools.set_number(200)
    assert compiles(cluster.start(*modules("dace")), prints=201) == ["piece1.cpp"]

    for makefile in cluster.local("a").rglob("Makefile"):  # as a cleaner would
        makefile.unlink()
    assert compiles(cluster.start(*modules("dace")), prints=201) == []
    shutil.rmtree(cluster.work / ".dacecache")
    assert "link" in tools.check(cluster.start(*modules("dace")), prints=201)

    [generation] = cluster.work.glob(".dacecache/*/build/jitonce-generation")
    generation.write_text("")  # as a crash would
    assert [tools.check(cluster.start(*modules("dace")), prints=201) for _ in range(2)][1] == []


def test_daces_usual_folder_serves_other_nodes_and_runs_without_jitonce(cluster, tools):
    def check(start, expression, prints, **options):
        (cluster.work / "job.py").write_text(DACE)
        return tools.check(start(python("dace"), "job.py", expression, **options), prints=prints)

    check(cluster.start_plain, "result(make(1).compile())", 1)
    check(cluster.start, "result(make(2).compile())", 2)
    load = "result(dace.sdfg.utils.load_precompiled_sdfg(make(0).build_folder))"
    assert check(cluster.start, load, 2, node="b") == []
    check(cluster.start_plain, "result(make(1).compile())", 1)
    check(cluster.start, "[result(both) for both in [make(3).compile(), make(4).compile()]]", [3, 4])


def test_deleting_daces_folder_starts_afresh_on_every_node(cluster, tools):
    """make misses an edit that leaves a header's time as it was, and deleting the folder is the usual cure."""
    for node in "ab":
        tools.check(cluster.start(*modules("dace"), node=node), prints=101)
    tools.set_number(200)
    os.utime(cluster.work / "number.h", (1, 1))
    shutil.rmtree(cluster.work / ".dacecache")
    for node in "ab":
        tools.check(cluster.start(*modules("dace"), node=node), prints=201)


def test_a_killed_dace_build_leaves_no_folder_without_sources(cluster, tools):
    """With regenerate_code=False, DaCe generates no code if the folder exists."""
    (cluster.work / "job.py").write_text("""if True:
        import os, sys, dace.codegen.compiler, numpy

        @dace.program(regenerate_code=False)
        def stamp(out: dace.float64[1]):
            out[:] = 5

        if sys.argv[1] == "die":
            sys.modules["dace.codegen.compiler"]._run_liveoutput = lambda *_, **__: os._exit(9)
        out = numpy.zeros(1)
        stamp(out)
        print(int(out[0]))
    """)
    cluster.run(python("dace"), "job.py", "die", status=9)
    tools.check(cluster.start(python("dace"), "job.py", "run"), prints=5)


def test_ffcx_does_not_vouch_for_a_library_that_it_could_not_replace(cluster, tools):
    """A killed linker has left half a library, and then the cache's disk refuses the whole one."""
    cluster.run(*modules("ffcx"))
    cache = cluster.home / ".cache/fenics"
    [library], [mark] = cache.glob("*.so"), cache.glob("*.cached")
    library.write_bytes(library.read_bytes()[:100])
    mark.unlink()
    script = f"""if True:
        import runpy, sys
        def refuse(event, arguments):
            if event == "os.rename" and arguments[1] == {str(library)!r}:
                raise OSError(28, "No space left on device")
        sys.addaudithook(refuse)
        print(runpy.run_path({str(PROGRAMS / "modules.py")!r})["with_ffcx"](1))
    """
    tools.check(cluster.start(python("ffcx"), "-c", script), prints=2)
    assert not mark.exists()
    tools.check(cluster.start(*modules("ffcx")), prints=2)
    assert mark.exists()
