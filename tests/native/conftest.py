import subprocess
from dataclasses import dataclass
from pathlib import Path

import environments
import pytest
from harness import WORKLOADS
from native.compiler import Compiler


@dataclass
class Pocl:
    """One PoCL, and the C workloads built against the system's loader."""

    env: dict
    storm: Path
    program: Path

    @staticmethod
    def compiles(*processes):
        """Bitcode builds and links, by PoCL's own log."""
        log = "".join(process.stderr for process in processes)
        return log.count("Writing program.bc"), log.count("Linking final module")


@pytest.fixture(scope="session")
def debian_pocl(tmp_path_factory):
    environments.debian("opencl")
    directory = tmp_path_factory.mktemp("opencl")
    for name in ("storm", "program"):
        subprocess.run(["cc", WORKLOADS / f"opencl/{name}.c", "-o", directory / name, "-lOpenCL"], check=True)
    return Pocl({"POCL_DEBUG": "llvm,general"}, directory / "storm", directory / "program")


@pytest.fixture(scope="session", params=["debian", "newest"])
def pocl(request, debian_pocl):
    if request.param == "debian":
        return debian_pocl
    vendors = environments.prefix("pocl") / "etc/OpenCL/vendors"
    return Pocl({**debian_pocl.env, "OCL_ICD_VENDORS": vendors}, debian_pocl.storm, debian_pocl.program)


@pytest.fixture(scope="session")
def loopy_python(debian_pocl):
    return environments.python("loopy")


@pytest.fixture(params=["gcc", "clang-15"])
def cc(request, cluster):
    """For this one the working directory is a temporary one, and so the base of its compiles. For `gcc` it is not."""
    cluster.env["TMPDIR"] = cluster.root
    return Compiler(cluster, request.param)


@pytest.fixture
def gcc(cluster):
    return Compiler(cluster, "gcc")
