import environments
import pytest
from harness import WORKLOADS

PROGRAMS = WORKLOADS / "numba"


def _command_maker(python):
    return lambda name, *arguments: [python, PROGRAMS / f"{name}.py", *arguments]


@pytest.fixture(params=["numba", "numba-0.59"])
def program(request):
    """Makes the command for a workload, on the newest Numba and on the oldest."""
    return _command_maker(environments.python(request.param))


@pytest.fixture
def newest(numba_python):
    """Makes the command for a workload, on the newest Numba alone."""
    return _command_maker(numba_python)


@pytest.fixture
def own_cache(cluster):
    """The environment in which a program without jitonce uses Numba's own cache."""
    return {"NUMBA_CACHE_DIR": cluster.root / "own-cache"}
