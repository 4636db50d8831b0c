"""Builds the modules of ../builders/modules.py for the runtime that $RUNTIME names."""

import os
import runpy
import sys
from pathlib import Path

RUNTIME = os.environ["RUNTIME"]
build = runpy.run_path(str(Path(__file__).parent.parent / "builders/modules.py"))[f"with_{RUNTIME}"]
sys.path.insert(0, os.getcwd())


class Log:
    """What ../builders/compiler has reported."""

    def clear(self):
        Path("compiled").write_text("")

    def __len__(self):
        return len(Path("compiled").read_text().splitlines())


def module(n):
    os.environ["HOME"] = os.path.abspath(f"home{os.getpid()}")  # so that FFCx's own cache cannot answer
    assert build(n) == (2 if RUNTIME == "ffcx" else 100 + n)


def warm_up():
    module(1)


compiles, other, SCENARIOS = Log(), module, [module]
