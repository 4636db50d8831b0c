"""Runs Numba's own tests without jitonce, on an empty store and on a full one, and compares how each test ends."""

import itertools
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from harness import REPOSITORY

from . import runs

TESTS = Path(__file__).with_name("upstream_tests.txt")
EXCEPTIONS = Path(__file__).with_name("upstream_exceptions.txt")
PLAIN_RESULTS = REPOSITORY / "build" / "oracles"

# Numba's runner sets this in the children that it starts for the tests of parfors. Without it they are skipped.
VARIABLES = {"SUBPROC_TEST": 1}

# Some tests call the compiler directly or compile what must fail, so even a perfect warm run lowers functions.
MOST_LOWERED_WHEN_WARM = 1 / 3  # of those that the plain run lowers


class Case(NamedTuple):
    area: str
    name: str
    in_sample: bool


def cases():
    found = []
    for line in _lines(TESTS):
        if line.startswith("["):
            area = line.strip("[]")
        else:
            found.append(Case(area, line.removesuffix(" *"), line.endswith(" *")))
    return found


def check(cluster, python, names, plain=None):
    """Returns a description of each fault, and counts. The results in `plain` are used instead of running again."""

    def run(step):
        return runs.run(cluster, python, "upstream_runner.py", names, step=step, env=VARIABLES)

    plain = {} if plain is None else plain
    if not plain.keys() >= set(names):
        plain.update(run("plain"))
    results = {"cold": run("cold"), "warm": run("warm")}
    excused = _lines(EXCEPTIONS)
    faults, counts = [], Counter()
    for name in names:
        expected = plain[name]["outcome"]
        differing = [step for step in results if results[step][name]["outcome"] != expected]
        if differing and name in excused:
            counts["excused"] += 1
        elif differing:
            result = results[differing[0]][name]
            faults.append(
                f"{name}: {expected} plain, {result['outcome']} {' and '.join(differing)}\n{result['detail']}"
            )
        counts["passed plain"] += expected == "pass"
        counts["lowered plain"] += len(plain[name]["lowered"])
        counts["lowered warm"] += len(results["warm"][name]["lowered"])
    return faults, counts


def has_loaded(counts):
    return counts["lowered warm"] < counts["lowered plain"] * MOST_LOWERED_WHEN_WARM


def _lines(path):
    return [line for line in path.read_text().splitlines() if line and not line.startswith(("#", " "))]


def _plain_file(python):
    query = "import numba, numpy, platform; print(numba.__version__, numpy.__version__, platform.python_version())"
    versions = subprocess.run([python, "-c", query], capture_output=True, text=True, check=True).stdout.split()
    return PLAIN_RESULTS / "numba-{}-numpy-{}-python-{}.json".format(*versions)


def _summary(counts):
    return ", ".join(f"{count} {what}" for what, count in sorted(counts.items()))


def main():
    parser = runs.parser(f"{__doc__} The plain results are kept in build/oracles; delete them to run those again.")
    parser.add_argument("only", nargs="*", help="an area, or the name of a module, a class or a test")
    options = parser.parse_args()
    chosen = [
        case
        for case in cases()
        if not options.only or any(word == case.area or f"{case.name}.".startswith(f"{word}.") for word in options.only)
    ]
    if not chosen:
        parser.error(f"{TESTS} lists no such test")
    total = Counter()
    with runs.set_up(options) as (cluster, python):
        kept = _plain_file(python)
        kept.parent.mkdir(parents=True, exist_ok=True)
        plain = json.loads(kept.read_text()) if kept.exists() else {}
        for area, group in itertools.groupby(chosen, lambda case: case.area):
            names = [case.name for case in group]
            faults, counts = check(cluster, python, names, plain)
            kept.write_text(json.dumps(plain))
            counts.update(tests=len(names), faults=len(faults))
            print(*faults, f"{area}: {_summary(counts)}", sep="\n", flush=True)
            total.update(counts)
    print(f"in all: {_summary(total)}")
    if not options.only and not has_loaded(total):
        sys.exit("the warm run compiled too much to show anything")
    return int(bool(total["faults"]))


if __name__ == "__main__":
    sys.exit(main())
