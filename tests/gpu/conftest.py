"""These tests run real runtimes without a GPU. Only the driver is a stand-in: see workloads/gpu/libcuda.c."""

import socket
import subprocess

import environments
import pytest
from harness import WORKLOADS


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    """Gives the directory of a driver of some version, laid out as NVIDIA's is."""
    top = tmp_path_factory.mktemp("drivers")

    def build(version=12090):
        directory = top / str(version)
        if not directory.exists():
            directory.mkdir()
            command = ["gcc", "-shared", "-fPIC", f"-DVERSION={version}", "-Wl,-soname,libcuda.so.1"]
            library = directory / f"libcuda.so.{version}"
            subprocess.run([*command, WORKLOADS / "gpu/libcuda.c", "-o", library], check=True)
            (directory / "libcuda.so.1").symlink_to(library.name)
        return directory

    return build


@pytest.fixture(scope="session")
def toolkit(tmp_path_factory):
    """A CUDA_HOME, made of NVIDIA's wheels."""
    (wheels,) = environments.prefix("numba-cuda").glob("lib/python3.12/site-packages/nvidia")
    home = tmp_path_factory.mktemp("toolkit")
    (home / "nvvm").symlink_to(wheels / "cuda_nvcc/nvvm")
    (home / "lib64").symlink_to(wheels / "cuda_runtime/lib")
    return home


@pytest.fixture
def torch_with_triton(cluster):
    """torch's build for CPUs has all of Inductor's code for GPUs, and needs only Triton to compile for one."""
    (cluster.root / "packages").mkdir()
    for part in environments.prefix("ml").glob("lib/python3.12/site-packages/triton*"):
        (cluster.root / "packages" / part.name).symlink_to(part)
    cluster.env.update(PYTHONPATH=cluster.root / "packages", TMPDIR=cluster.root)
    return environments.python("torch")


@pytest.fixture
def free_port():
    def find():
        with socket.create_server(("127.0.0.1", 0)) as server:
            return server.getsockname()[1]

    return find
