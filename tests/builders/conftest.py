import pytest
from builders.toolchain import Toolchain


@pytest.fixture
def tools(cluster):
    return Toolchain(cluster)
