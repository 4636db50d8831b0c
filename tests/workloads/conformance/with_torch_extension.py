import ctypes
import os
import sys

import contract

os.environ["CXX"] = str(contract.BIN / "g++")
os.environ["PATH"] += f":{sys.prefix}/bin"  # for ninja
os.environ["TORCH_NO_COMPILER_WRAPPER"] = "1"  # or ccache, where installed, would hide compiles

from torch.utils.cpp_extension import load_inline


def build(name, source):
    return ctypes.CDLL(load_inline(name, source, is_python_module=False, no_implicit_headers=True))


contract.main(
    broken=lambda: build("nonsense", "nonsense"),
    error=RuntimeError,
    working=lambda: build("triple", 'extern "C" int kernel(int x) { return 3 * x + 1; }').kernel(4),
)
