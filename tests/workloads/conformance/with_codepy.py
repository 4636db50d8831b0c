import ctypes

from codepy import CompileError
from codepy.jit import compile_from_string
from codepy.toolchain import GCCToolchain

import contract

EMPTY = {name: [] for name in ("libraries", "include_dirs", "library_dirs", "defines", "undefines")}
TOOLCHAIN = GCCToolchain(
    cc=str(contract.BIN / "g++"), cflags=["-g", "-fPIC"], ldflags=["-shared"], so_ext=".so", **EMPTY
)


def build(source):
    return ctypes.CDLL(compile_from_string(TOOLCHAIN, "code", source)[2])


contract.main(
    broken=lambda: build("nonsense"),
    error=CompileError,
    working=lambda: build('extern "C" int kernel(int x) { return 3 * x + 1; }').kernel(4),
)
