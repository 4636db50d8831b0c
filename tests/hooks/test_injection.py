"""Whatever happens at whichever line of a hook, the program is right, no lease stays held, and the store stays sound.

workloads/injection/inject.py describes a trial. CI runs a seeded sample of the lines, and `make test-long` all of them.
"""

import json

import environments
import pytest
from harness import WORKLOADS

# The environment of each adapter, and how many lines CI tries for each disturbance.
ADAPTERS = {
    "numba": ("numba", 20),
    "loopy": ("loopy", 6),
    "pyopencl": ("loopy", 1),
    "jax": ("ml", 4),
    "triton": ("ml", 4),
    "inductor": ("torch", 1),
    "torch_extensions": ("torch", 2),
    "cupy": ("cuda", 0),
}


def inject(cluster, adapter, *options):
    if adapter == "pyopencl":
        environments.debian("opencl")
    python = environments.python(ADAPTERS[adapter][0])
    program = [python, WORKLOADS / "injection" / "inject.py", adapter, *options]
    # A peer that meets a held lease gives up after this long, and its warning fails the trial.
    env = {"JITONCE_MAX_WAIT": "20s", "TMPDIR": cluster.work, "OMP_NUM_THREADS": 1, "OPENBLAS_NUM_THREADS": 1}
    report = json.loads(cluster.start(*program, env=env).wait(timeout=4 * 3600).stdout)
    print(report)
    assert report["problems"] == []
    assert report["reached"] >= 0.9 * report["trials"] > 0
    cluster.jitonce("verify")
    assert [event for event in cluster.events() if event["kind"] == "set-aside"] == []


@pytest.mark.parametrize("adapter", [name for name, (_, sample) in ADAPTERS.items() if sample])
def test_a_sample_of_lines(cluster, adapter):
    inject(cluster, adapter, "--sample", ADAPTERS[adapter][1])


def test_a_sample_of_the_lines_that_install_a_hook(cluster):
    inject(cluster, "numba", "--at-install", "--sample", 2)


@pytest.mark.long
@pytest.mark.parametrize("disturbance", ["error", "handler-raises", "handler-compiles"])
@pytest.mark.parametrize("adapter", ADAPTERS)
def test_every_line(cluster, adapter, disturbance):
    """The lines that all adapters have in common are tried under Numba, and only sampled under the others."""
    inject(cluster, adapter, "--disturbances", disturbance, *([] if adapter == "numba" else ["--own-lines"]))


@pytest.mark.long
@pytest.mark.parametrize("adapter", ADAPTERS)
def test_every_line_that_installs_a_hook(cluster, adapter):
    inject(cluster, adapter, "--at-install")
