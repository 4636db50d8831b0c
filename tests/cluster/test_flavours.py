"""qemu shows a program an older CPU. What that program execs runs natively, so each one needs wrapping."""

import platform

import environments
import pytest
from harness import WORKLOADS

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the second CPU is an x86")

QEMU = ["qemu-x86_64", "-cpu", "Nehalem"]

SUM = """
import numpy, probe
from numba import njit

@njit(cache=True, fastmath=True)
def total(x):
    result = 0.0
    for value in x:
        result += value
    return result

probe.check(total(numpy.ones(1000)), 1000)
"""

SOURCE = """
#include <stdio.h>
#ifdef __AVX__
int main(void) { puts("AVX"); }
#else
int main(void) { puts("no AVX"); }
#endif
"""


@pytest.fixture(autouse=True)
def _qemu():
    environments.debian("qemu")


def test_numba_compiles_once_for_each_flavour(cluster, numba_python):
    (cluster.work / "sum.py").write_text(SUM)
    env = {"OPENBLAS_CORETYPE": "Nehalem", "PYTHONPATH": WORKLOADS / "numba"}

    def compiles(node, *emulator):
        assert cluster.run(*emulator, numba_python, "sum.py", node=node, env=env).warnings == []
        return sum("total" in line for line in cluster.take_numba_compiles())

    assert [compiles("a"), compiles("b", *QEMU), compiles("c", *QEMU), compiles("b")] == [1, 1, 0, 0]


def test_cc_resolves_march_native_for_each_flavour(cluster):
    (cluster.work / "k.c").write_text(SOURCE)
    log = cluster.work / "compiles"
    # One compiler for both, as on a shared filesystem: only the CPU that runs it differs.
    compiler = cluster.work / "gcc"
    compiler.write_text(f'#!/bin/sh\nexec $EMULATOR /usr/bin/gcc -wrapper {cluster.work}/logged "$@"\n')
    (cluster.work / "logged").write_text(f'#!/bin/sh\ncase $1 in as|*/as) echo >>{log};; esac\nexec "$@"\n')
    for script in compiler, cluster.work / "logged":
        script.chmod(0o755)

    def build(node, *emulator):
        log.write_text("")
        command = [*emulator, cluster.binary, "cc", compiler, "-O2", "-march=native", "-c", "k.c", "-o", "k.o"]
        assert cluster.run_plain(*command, node=node, env={"EMULATOR": " ".join(emulator)}).stderr == ""
        cluster.run_plain("gcc", "k.o", "-o", "k")
        return cluster.run_plain("./k").stdout.strip(), len(log.read_text())

    results = [build("a"), build("b", *QEMU), build("c", *QEMU), build("b")]
    assert results == [("AVX", 1), ("no AVX", 1), ("no AVX", 0), ("AVX", 0)]
