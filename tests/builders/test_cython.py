"""Cython's translations to C are entries of their own, and follow whatever a translation reads."""

import shutil

import pytest
from builders.toolchain import python

# It says on stderr when Cython's own pipeline runs.
IMPORT = """
import sys, pyximport
from Cython.Compiler import Main, Options
pipeline = Main.run_pipeline
Main.run_pipeline = lambda *arguments: print("translating", file=sys.stderr) or pipeline(*arguments)
exec(sys.argv[1])
pyximport.install(language_level=3)
import piece
print(piece.k())
"""


@pytest.fixture
def run(cluster, tools):
    def run(files=None, setup="", **options):
        for name, text in (files or {}).items():
            (cluster.work / name).parent.mkdir(exist_ok=True)
            (cluster.work / name).write_text(text)
        process = cluster.run(python("cython"), "-c", IMPORT, setup, **options)
        assert process.warnings == []
        return process.stdout.strip(), process.stderr.count("translating")

    return run


@pytest.mark.long
def test_an_edited_or_hidden_pxd_translates_again(run):
    search = "sys.path += ['first', 'last']"
    files = {"piece.pyx": "from sizes cimport N\ndef k(): return N\n", "last/sizes.pxd": "cdef enum:\n    N = 1\n"}
    assert run(files, search) == ("1", 1)
    assert run(setup=search, node="b") == ("1", 0)
    assert run({"last/sizes.pxd": "cdef enum:\n    N = 2\n"}, search) == ("2", 1)
    assert run({"first/sizes.pxd": "cdef enum:\n    N = 3\n"}, search) == ("3", 1)


@pytest.mark.long
def test_a_source_an_include_or_a_directive_translates_again(run):
    assert run({"piece.pyx": 'include "n.pxi"\ndef k():\n    cdef int n = N\n    return n % 3', "n.pxi": "N = -1"}) == (
        "2",
        1,
    )
    assert run({"n.pxi": "N = -2"}) == ("1", 1)
    assert run(setup="Options.get_directive_defaults()['cdivision'] = True") == ("-2", 1)
    assert run({"n.pxi": "N = -1"}) == ("2", 0)
    assert run({"piece.pyx": 'def k():\n    "text"\n    return k.__doc__'}) == ("text", 1)
    assert run(setup="Options.docstrings = False") == ("None", 1)


@pytest.mark.long
def test_a_translation_that_knows_its_node_is_not_shared(run):
    files = {"piece.pyx": "DEF NODE = UNAME_NODENAME\ndef k(): return NODE != ''"}
    assert [run(files), run()] == [("True", 1)] * 2


@pytest.mark.long
def test_public_declarations_and_numpy_are_shared(run, tools):
    files = {"piece.pyx": "cimport numpy\ncdef public api numpy.int32_t n = 7\ndef k(): return n"}
    setup = "import numpy, os; os.environ['CFLAGS'] += ' -I' + numpy.get_include()"
    assert (run(files, setup), tools.take()) == (("7", 1), ["link", "piece.c"])
    assert (run(setup=setup, node="b"), tools.take()) == (("7", 0), [])


@pytest.mark.long
def test_an_error_is_the_programs_own(cluster, tools):
    (cluster.work / "piece.pyx").write_text("cdef nonsense n")
    for _ in range(2):
        process = cluster.run(python("cython"), "-c", IMPORT, "", status=1)
        assert "'nonsense' is not a type" in process.stderr
        assert process.warnings == []


@pytest.mark.long
def test_a_setup_script_is_not_touched(cluster, tools):
    (cluster.work / "piece.pyx").write_text("def k(): return 1")
    script = "import setuptools, pyximport, Cython.Build as b; setuptools.setup(ext_modules=b.cythonize('piece.pyx'))"
    cluster.run(python("cython"), "-c", script, "build_ext")
    assert (tools.take(), cluster.entry_files()) == (["link", "piece.c"], [])


@pytest.mark.long
def test_a_release_whose_compile_single_takes_no_context(run):
    """As in Cython 3.0. The function behind the hook is given that release's parameters."""
    old = "lambda source, options, full_module_name, cache, fingerprint: None"
    setup = f"Main.compile_single.__wrapped__.__code__ = ({old}).__code__"
    assert run({"piece.pyx": "def k(): return 1"}, setup) == ("1", 1)


@pytest.mark.long
def test_a_program_that_calls_the_translator_itself_is_not_warned(cluster):
    (cluster.work / "piece.pyx").write_text("n = 1")
    script = "from Cython.Compiler import Main; Main.compile('piece.pyx', language_level=3)"
    assert cluster.run(python("cython"), "-c", script).warnings == []
    assert (cluster.work / "piece.c").exists()


@pytest.mark.long
def test_a_release_whose_pyximport_is_in_another_module(run, cluster, tools):
    """In Cython 3.0, pyximport.pyximport only chooses between the modules for Python 2 and 3."""
    installed = cluster.run_plain(python("cython"), "-c", "import pyximport; print(*pyximport.__path__)").stdout.strip()
    package = shutil.copytree(installed, cluster.work / "pyximport")
    (package / "pyximport.py").rename(package / "_pyximport3.py")
    shim = "from pyximport._pyximport3 import install, uninstall"
    assert run({"pyximport/pyximport.py": shim, "piece.pyx": "def k(): return 1"}) == ("1", 1)
    tools.take()
    assert (run(node="b", env={"HOME": cluster.work}), tools.take()) == (("1", 0), [])


@pytest.mark.long
def test_a_node_without_pythons_headers_keeps_its_own_cache(cluster, tools):
    (cluster.work / "piece.pyx").write_text("def k(): return 1")
    cluster.run_plain(python("cython"), "-c", IMPORT, "")
    tools.take()
    setup = "import sysconfig; sysconfig.get_config_vars().update(INCLUDEPY='/absent', installed_base='/absent')"
    assert tools.check(cluster.start(python("cython"), "-c", IMPORT, setup), prints=1) == []
