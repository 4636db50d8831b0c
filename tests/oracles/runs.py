"""What the two oracles share: running a batch of cases with or without jitonce, and their command line."""

import argparse
import contextlib
import json
import tempfile
from pathlib import Path

import environments
from harness import REPOSITORY, WORKLOADS, Cluster, wait_until

# Idle threads sleep, so that parallel kernels cost no more CPU than their work.
VARIABLES = {"NUMBA_NUM_THREADS": 2, "OMP_WAIT_POLICY": "passive", "OPENBLAS_NUM_THREADS": 1}
LONGEST_BATCH = 4 * 3600  # seconds; the runners end a single case that hangs


def run(cluster, python, runner, arguments, *, step, env=None):
    """Run a batch, and return its results by name. Each step is a new node; the step "plain" has no jitonce."""
    results = cluster.root / f"{step}-{len(list(cluster.root.glob(f'{step}-*')))}.jsonl"
    command = [python, WORKLOADS / "oracles" / runner, results, *arguments]
    variables = {**VARIABLES, **(env or {})}
    if step == "plain":
        own_cache = tempfile.mkdtemp(dir=cluster.root)  # empty, so that cache=True finds nothing
        process = cluster.start_plain(*command, env={**variables, "NUMBA_CACHE_DIR": own_cache})
    else:
        process = cluster.start("--numba", "all", *command, node=step, env=variables)
    process.wait(timeout=LONGEST_BATCH)
    assert not process.warnings, process.warnings
    return {line["name"]: line for line in map(json.loads, results.read_text().splitlines())}


def parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--binary", type=Path, default=REPOSITORY / "jitonce", help="the jitonce to try")
    parser.add_argument("--environment", default="numba", help="a name in tests/envs (default: %(default)s)")
    parser.add_argument("--keep", type=Path, metavar="DIRECTORY", help="a new directory for the store and the results")
    return parser


@contextlib.contextmanager
def set_up(options):
    """Yields the cluster and the interpreter that the command line asks for."""
    with tempfile.TemporaryDirectory(prefix="jitonce-oracle-") as temporary:
        if options.keep:
            options.keep.mkdir(parents=True)
        cluster = Cluster(options.binary.absolute(), (options.keep or Path(temporary)).absolute())
        with contextlib.closing(cluster):
            yield cluster, environments.python(options.environment)
        wait_until(lambda: not cluster.agents())  # they write in the directory until they leave
