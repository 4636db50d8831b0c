"""A row for each adapter. Its program is in workloads/conformance, and keeps to contract.py there."""

import subprocess
import sys
from collections.abc import Callable
from typing import NamedTuple

import environments
import pytest
from harness import WORKLOADS

PROGRAMS = WORKLOADS / "conformance"


class Adapter(NamedTuple):
    name: str
    command: Callable  # installs what it needs, and returns the command for a given cluster
    compiles: int = 1  # how often a run without any cache reports to bin/compiling
    marks: tuple = ()


def script(environment, program):
    return lambda cluster: [environments.python(environment), PROGRAMS / program]


def pocl(cluster):
    environments.debian("opencl")
    program = cluster.root / "with_pocl"
    compiling = f'-DCOMPILING="{PROGRAMS / "bin/compiling"}"'
    subprocess.run(
        ["cc", "-rdynamic", compiling, PROGRAMS / "with_pocl.c", "-o", program, "-lOpenCL", "-ldl"], check=True
    )
    return [program]


def cc(cluster):
    return [sys.executable, PROGRAMS / "with_cc.py"]


ADAPTERS = [
    Adapter("numba", script("numba", "with_numba.py")),
    Adapter("pocl", pocl, compiles=2),
    Adapter("loopy", script("loopy", "with_loopy.py")),
    Adapter("cc", cc),
    Adapter("codepy", script("builders", "with_codepy.py"), marks=(pytest.mark.long,)),
    Adapter("cython", script("builders", "with_cython.py"), marks=(pytest.mark.long,)),
    Adapter("jax", script("ml", "with_jax.py")),
    Adapter("triton", script("ml", "with_triton.py")),
    Adapter("inductor", script("torch", "with_inductor.py"), marks=(pytest.mark.long,)),
    Adapter("torch-extensions", script("torch", "with_torch_extension.py")),
    Adapter("cupy", script("cuda", "with_cupy.py"), marks=(pytest.mark.long,)),
]
