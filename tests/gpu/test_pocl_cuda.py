import shutil
import subprocess
import sys

import environments
import pytest
from harness import WORKLOADS


@pytest.mark.parametrize(("sequence", "files"), [("cuda", ["parallel.bc", "parallel.bc.ptx"]), ("cpu", ["k.so"])])
def test_a_kernel_is_compiled_once_though_pocl_looks_for_its_other_forms(cluster, sequence, files):
    rank = ["--runtimes=+pocl", sys.executable, WORKLOADS / "gpu/pocl_sequence.py", sequence]
    assert sorted(name for done in cluster.together([rank] * 3) for name in done.stdout.split()) == files
    assert cluster.run(*rank, node="c").stdout == ""


@pytest.fixture
def build(cluster, driver, toolkit):
    """The command of a build by PoCL's real CUDA back end."""
    pocl = environments.prefix("pocl-cuda")
    command = ["gcc", WORKLOADS / "gpu/pocl_build.c", f"-I{pocl}/include", f"-L{pocl}/lib", f"-Wl,-rpath,{pocl}/lib"]
    subprocess.run([*command, "-lOpenCL", "-o", cluster.work / "build"], check=True)
    cluster.env.update(OCL_ICD_VENDORS=pocl / "etc/OpenCL/vendors", POCL_DEVICES="cuda", POCL_DEBUG="general")
    cluster.env.update(CUDA_HOME=toolkit, LD_LIBRARY_PATH=driver())
    return "./build"


def compiles(*processes):
    """How often PoCL made PTX, by its own log."""
    assert [(process.stdout, process.warnings) for process in processes] == [("built\n", [])] * len(processes)
    return sum(process.stderr.count("loading libdevice from") for process in processes)


@pytest.mark.long
def test_ptx_is_made_once_and_an_older_driver_library_gets_ptx_that_it_can_load(cluster, build, driver):
    assert compiles(*cluster.together([[build]] * 3)) == 1
    assert compiles(cluster.run(build, node="c")) == 0
    assert compiles(cluster.run(build, node="c", env={"LD_LIBRARY_PATH": driver(11020)})) == 1


@pytest.mark.long
def test_ptx_is_made_again_for_another_libdevice(cluster, build, toolkit):
    copy = shutil.copytree(toolkit / "nvvm/libdevice", cluster.root / "other/nvvm/libdevice")
    other = {"CUDA_HOME": cluster.root / "other"}
    assert [compiles(cluster.run(build)), compiles(cluster.run(build, env=other))] == [1, 0]
    with open(copy / "libdevice.10.bc", "ab") as bitcode:
        bitcode.write(bytes(4))
    assert compiles(cluster.run(build, env=other)) == 1
