"""codepy's `compile_from_string` gets a private directory however it is called, and its other arguments unchanged."""

from builders.toolchain import python

# Releases up to 2019.1 have a list for the default of source_name, and do not take None.
CALLS = """
from codepy.jit import compile_from_string as build
from codepy.toolchain import GCCToolchain
build.__wrapped__.__defaults__ = (["default.c"], *build.__wrapped__.__defaults__[1:])
empty = {name: [] for name in ("libraries", "include_dirs", "library_dirs", "defines", "undefines")}
toolchain = GCCToolchain(cc="gcc", cflags=["-fPIC"], ldflags=["-shared"], so_ext=".so", **empty)
build(toolchain, "k", "int one;")
build(toolchain, "k", "int two;", "positional.c", None)
build(toolchain=toolchain, name="k", source_string="int three;", source_name="named.c", cache_dir=None)
print("ok")
"""


def test_defaults_positions_and_keywords(cluster, tools):
    compiled = tools.check(cluster.start(python("codepy"), "-c", CALLS), prints="ok")
    assert (compiled, len(cluster.entry_files())) == (["default.c", "named.c", "positional.c"], 3)
