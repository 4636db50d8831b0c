"""The commands, flags, settings and JSON fields that a release had are still there, with the same types.

fixtures/interface-VERSION.txt has a line for each. Add a file for each release, from `describe`, and never edit one.
"""

import json
import re
import sys
from pathlib import Path

from harness import FETCH, WORKLOADS, wait_until

FIXTURES = Path(__file__).parent / "fixtures"
TYPES = {dict: "object", list: "array", str: "string", int: "number", float: "number", bool: "boolean"}


def fields(value, path=""):
    """Yield the path and type of each part of a JSON value."""
    yield f"{path or '.'} is {TYPES.get(type(value), 'null')}"
    if isinstance(value, dict):
        for name, item in value.items():
            yield from fields(item, f"{path}.{name}")
    elif isinstance(value, list):
        for item in value:
            yield from fields(item, f"{path}[]")


def flags(cluster):
    listed = cluster.jitonce("--help").stdout.partition("Available Commands:\n")[2].partition("\n\n")[0]
    for command in ["", *re.findall(r"^  (\w+)", listed, re.MULTILINE)]:
        text = cluster.jitonce(*command.split(), "--help").stdout.partition("\nFlags:\n")[2]
        for short, long, value in re.findall(r"^  (?:(-\w), |    )(--[\w-]+)( \w)?", text, re.MULTILINE):
            for flag in filter(None, (short, long)):
                yield f"{command or 'jitonce'} {flag}{' VALUE' if value else ''}"


def outputs(cluster):
    """Yield each command's name and JSON, in states that fill its lists."""

    def ask(*arguments, **options):
        return json.loads(cluster.jitonce(*arguments, "--json", status=None, **options).stdout)

    hung = cluster.start_plain(sys.executable, WORKLOADS / "hangs/pool_abort.py")
    yield (
        "doctor --pid",
        wait_until(lambda: (found := ask("doctor", "--hang-after=0", "--pid", hung.pid))["hangs"] and found),
    )
    hung.kill()

    cluster.run(*FETCH, "a", "b", "a", env={"SLURM_JOB_ID": 1, "SLURM_PROCID": 0})
    for command in ("config", "config store", "stats", "stats --last", "ls", "explain", "report", "export all.tar.zst"):
        yield command, ask(*command.split())
    yield "import", ask("import", "--store", cluster.root / "other", "all.tar.zst")
    variables = ask("env", "--salt=s", "--mode=readonly", "--max-wait=1m", "--read-store=other", "--verbose")
    yield "env", {name: value for name, value in variables.items() if re.match("JITONCE_(?!INTERNAL_)", name)}

    risky = {"JITONCE_STOER": "x", "SLURM_JOB_ID": 1, "SLURM_PROCID": 0}
    yield "doctor", ask("doctor", "--read-store", cluster.root / "other", env=risky)
    (cluster.work / "__pycache__").mkdir()
    (cluster.work / "__pycache__/m.f-1.py311.nbi").touch()
    yield "doctor DIR", ask("doctor", "--fix", cluster.work)

    with cluster.entry_files()[0].open("r+b") as file:
        file.seek(-20, 2)
        file.write(b"!")
    for command in ("verify --fix", "gc --dry-run", "rm --all"):
        yield command, ask(*command.split())


def describe(cluster):
    return {*flags(cluster), *(f"{name}: {field}" for name, value in outputs(cluster) for field in fields(value))}


def test_what_a_release_offered_is_still_offered(cluster):
    promised = {line for path in FIXTURES.glob("interface-*.txt") for line in path.read_text().splitlines()}
    assert promised
    assert sorted(promised - describe(cluster)) == []
