import json

import pytest


@pytest.fixture
def ask(cluster):
    """Runs a subcommand, and returns its JSON."""
    return lambda *arguments, **options: json.loads(cluster.jitonce(*arguments, "--json", **options).stdout)
