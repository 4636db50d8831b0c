"""qemu shows a program an older CPU. What that program execs runs natively, so each one needs wrapping."""

import json
import os
import platform
import socket
from pathlib import Path

import environments
import pytest
from harness import FETCH, WORKLOADS, wait_until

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


def test_the_flavour_follows_the_instruction_sets(cluster):
    def flavour(cpu):
        doctor = cluster.run_plain("qemu-x86_64", "-cpu", cpu, cluster.binary, "doctor", "--json", status=None)
        return json.loads(doctor.stdout)["flavour"]

    flavours = [flavour(cpu) for cpu in ("Penryn", "Nehalem", "Westmere", "Haswell")]
    assert [name.rpartition("-")[0] for name in flavours] == ["x86-64-v1", "x86-64-v2", "x86-64-v2", "x86-64-v3"]
    assert len(set(flavours)) == 4
    assert flavour("Nehalem,model-id=another name") == flavours[1]


def test_the_agent_keys_each_entry_by_its_flavour(cluster):
    """The stand-in's key says nothing about the CPU, so only the agent can keep the flavours apart."""
    first = cluster.start(*FETCH, "--until=go", "k")
    (agent,) = wait_until(lambda: (cluster.work / "built").exists() and cluster.agents())
    command = Path(f"/proc/{agent}/cmdline").read_text().split("\0")[:-1]
    (cluster.work / "go").touch()
    first.wait()
    wait_until(lambda: not cluster.agents())

    # Start that node's agent again, on an emulated CPU. A connection keeps it from exiting before the job has come.
    directory = os.open(Path(command[-1]).parent, os.O_RDONLY)
    address = f"/proc/self/fd/{directory}/{Path(command[-1]).name}"  # the whole path is too long for a socket
    Path(command[-1]).unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as connection:
        listener.bind(address)
        listener.listen()
        connection.connect(address)
        os.close(directory)
        cluster.start_plain("sh", "-c", 'exec "$@" 3<&0 </dev/null', "-", *QEMU, *command, stdin=listener)
        for _ in range(2):
            assert cluster.run(*FETCH, "k").warnings == []
    cluster.run(*FETCH, "k", node="b")
    assert cluster.take_builds() == ["k", "k"]
    assert len({entry["flavour"] for entry in json.loads(cluster.jitonce("ls", "--json").stdout)}) == 2


@pytest.mark.long
def test_numba_compiles_once_for_each_cpu(cluster, numba_python):
    (cluster.work / "sum.py").write_text(SUM)
    env = {"OPENBLAS_CORETYPE": "Nehalem", "PYTHONPATH": WORKLOADS / "numba"}

    def compiles(node, *emulator):
        assert cluster.run(*emulator, numba_python, "sum.py", node=node, env=env).warnings == []
        return sum("total" in line for line in cluster.take_numba_compiles())

    assert [compiles("a"), compiles("b", *QEMU), compiles("c", *QEMU), compiles("b")] == [1, 1, 0, 0]


@pytest.mark.long
def test_a_job_is_warmed_for_another_cpu(cluster, numba_python):
    (cluster.work / "sums.py").write_text(SUM.rpartition("probe.check")[0])
    job = ["-c", "import numpy, sums; print(sums.total(numpy.ones(1000)))"]
    cluster.env.update(OPENBLAS_CORETYPE="Nehalem", PYTHONPATH=WORKLOADS / "numba")
    emulated = cluster.work / "python"
    emulated.write_text(f'#!/bin/sh\nexec {" ".join(QEMU)} {numba_python} "$@"\n')
    emulated.chmod(0o755)

    expected = cluster.run(numba_python, *job).stdout
    cold = cluster.take_numba_compiles()
    cluster.jitonce("warm", "--last", "--python", emulated, "--timeout=5m", node="b")
    assert cluster.take_numba_compiles() == cold
    assert cluster.run(emulated, *job, node="c").stdout == expected
    assert cluster.take_numba_compiles() == []


def test_cc_resolves_march_native_for_each_cpu(cluster):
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


@pytest.mark.long
def test_jax_under_an_emulator_gets_no_code_for_the_agents_cpu(cluster):
    """JAX needs AVX2, and Haswell has nothing newer."""
    python, emulator = environments.python("ml"), ["qemu-x86_64", "-cpu", "Haswell,check=off"]
    script = "import jax, numpy; print(jax.jit(lambda x: (x * x + x).sum())(numpy.ones(1000, 'i4')))"

    def compiles(name, *emulator):
        env = {"XLA_FLAGS": f"--xla_dump_to={name}", "OPENBLAS_CORETYPE": "Haswell"}
        job = cluster.run(*emulator, python, "-c", script, env=env)
        assert (job.stdout, job.warnings) == ("2000\n", [])
        return len(list(cluster.work.glob(f"{name}/*lambda*before_optimizations.txt")))

    assert [compiles("native"), compiles("emulated", *emulator), compiles("again", *emulator)] == [1, 1, 0]
