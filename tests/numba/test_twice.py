"""Programs that run twice on one store, with an input changed or with none. Each checks its own results."""

import environments
import pytest
from harness import WORKLOADS

PROGRAMS = {path.stem: path for path in sorted((WORKLOADS / "numba/twice").glob("*.py"))}
# Those that lean most on parts of Numba that differ between its releases.
SAMPLE = ["inspected_after_load", "objmode_in_a_callee", "objmode_loop", "vectorize_loops", "warning_filters"]
# These compile many of Numba's helpers. The rest cover the same kinds of fault.
SLOW = ["fastmath_helpers", "list_of_jitclass", "lost_warning", "slow_enum_method", "stencil_module"]
QUICK = [name for name in PROGRAMS if name not in SLOW]


def failures(cluster, environment, names):
    command = [environments.python(environment), WORKLOADS / "numba/run_twice.py"]
    steps = [cluster.run(*command, step, *map(PROGRAMS.get, names), node=f"node{step}") for step in (1, 2)]
    assert [step.warnings for step in steps] == [[], []]
    return "".join(step.stdout + step.stderr for step in steps if step.stdout)


@pytest.mark.parametrize(
    ("environment", "names"),
    [
        pytest.param("numba", QUICK, id="newest"),
        pytest.param("numba-0.59", SAMPLE, id="oldest"),
        pytest.param("numba", SLOW, id="newest-rest", marks=pytest.mark.long),
        pytest.param("numba-0.59", PROGRAMS.keys() - SAMPLE, id="oldest-rest", marks=pytest.mark.long),
        pytest.param("numba-py3.14", PROGRAMS, id="python-3.14", marks=pytest.mark.long),
    ],
)
def test_the_second_run_is_right(cluster, environment, names):
    assert not (failed := failures(cluster, environment, names)), failed
