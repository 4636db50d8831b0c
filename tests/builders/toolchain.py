"""Counts the compiles of the runtimes that call a C compiler, by a script that stands on PATH as that compiler."""

import shutil

import environments
from compiles import Compiles
from harness import WORKLOADS

PROGRAMS = WORKLOADS / "builders"
ENVIRONMENTS = {"pytensor": "ml", "dace": "dace", "ffcx": "dolfinx"}


def python(runtime):
    return environments.python(ENVIRONMENTS.get(runtime, "builders"))


def modules(runtime, first=1, count=1):
    return [python(runtime), PROGRAMS / "modules.py", runtime, first, count]


class Toolchain(Compiles):
    def __init__(self, cluster):
        super().__init__(cluster)
        self.cluster, self.bin = cluster, cluster.root / "bin"
        self.bin.mkdir()
        for name in ("gcc", "g++", "cc", "c++"):
            shutil.copy(PROGRAMS / "compiler", self.bin / name)
        (cluster.root / "tmp").mkdir()
        path = cluster.env["PATH"]
        cluster.env.update(PATH=f"{self.bin}:{path}", REAL_PATH=path, TMPDIR=cluster.root / "tmp", CC=None, CXX=None)
        # Cython's code takes seconds to optimise. With -g, objects record where they were built.
        cluster.env.update(COMPILING=WORKLOADS / "conformance/bin/compiling", CFLAGS="-O0 -g", OPENBLAS_NUM_THREADS=1)
        self.set_number(100)

    def set_number(self, value):
        (self.cluster.work / "number.h").write_text(f"#define N {value}\n")

    def check(self, *processes, prints):
        """Wait for the processes, which must all print the same and not warn. Returns what they compiled."""
        assert [process.wait().stdout.splitlines()[-1] for process in processes] == [str(prints)] * len(processes)
        assert [process.warnings for process in processes] == [[]] * len(processes)
        return self.take()
