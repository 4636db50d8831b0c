import socket

import environments
import pytest
from compiles import WATCHED_CXX, Compiles


@pytest.fixture(scope="session")
def ml_python():
    return environments.python("ml")


@pytest.fixture
def torch_python(cluster):
    """Also puts ninja and the watched compiler where torch looks, and keeps its own caches in the test's folder."""
    python = environments.python("torch")
    cluster.env.update(PATH=f"{cluster.env['PATH']}:{python.parent}", CXX=WATCHED_CXX, TMPDIR=cluster.root)
    cluster.env["TORCH_NO_COMPILER_WRAPPER"] = 1  # or ccache, where installed, would hide compiles
    return python


@pytest.fixture
def compiles(cluster):
    return Compiles(cluster)


@pytest.fixture
def free_port():
    def find():
        with socket.create_server(("127.0.0.1", 0)) as server:
            return server.getsockname()[1]

    return find
