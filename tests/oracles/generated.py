"""Runs generated programs, changes one value in each, and compares them with a run without jitonce."""

import json
import re
import sys
from collections import Counter

from . import runs
from .generator import generate

PROGRAMS_PER_PROCESS = 120
ADDRESS = re.compile("(0x|#)[0-9a-f]{8,}")  # in the name of the Numba type of a function or a jitclass

# By step, which version of each program runs. The control repeats the first step on another node.
STEPS = {"first": 1, "control": 1, "changed": 2, "plain": 2}


def check(cluster, python, programs):
    """Returns a description of each fault, and counts of what was shown."""
    results = {}
    # Many programs' kernels look alike. Without a salt, later batches would pass for a kernel with ever new data.
    salt = {"JITONCE_SALT": _name(programs[0])}
    for step, version in STEPS.items():
        sources = {_name(program): (program.home, program.source(version, _run(step))) for program in programs}
        batch = cluster.root / "programs.json"
        batch.write_text(json.dumps(sources))
        results[step] = runs.run(cluster, python, "generated_runner.py", [batch], step=step, env=salt)
    faults, counts = [], Counter()
    for program in programs:
        first, control, changed, plain = (results[step][_name(program)] for step in STEPS)
        for what, got, expected in (("after the change", changed, plain), ("unchanged", control, first)):
            if ADDRESS.sub("", got["outcome"]) != ADDRESS.sub("", expected["outcome"]):
                faults.append(f"{program}: {what} {got['outcome']!r}, and not {expected['outcome']!r}")
        # Numba rejects some crossings. Such a program must still fail in the same way, but shows nothing else.
        if _first_line(first) != _first_line(plain):
            counts["showed the change"] += 1
            if program.must_load:
                lowered = [name for name in control["lowered"] if not _may_compile(program, name)]
                if lowered:
                    faults.append(f"{program}: unchanged, and compiled {', '.join(lowered)} again")
                counts["loaded when unchanged"] += not lowered
    return faults, counts


def _may_compile(program, function):
    if function.endswith(" in object mode"):
        return "objmode" in str(program)  # Numba compiles the inside of such a block when it first runs
    return function.endswith(".edited")  # it is new in every run


def _name(program):
    return f"program{program.number}"


def _run(step):
    return {"first": 1, "control": 2}.get(step, 3)


def _first_line(result):
    return result["outcome"].partition("\n")[0]


def main():
    parser = runs.parser(__doc__)
    parser.add_argument("--seed", type=int, default=0, help="picks the programs (default: %(default)s)")
    parser.add_argument("--count", type=int, default=1080, help="how many programs (default: %(default)s)")
    parser.add_argument("--print", type=int, choices=(1, 2), help="print this version of the programs, and run nothing")
    parser.add_argument("numbers", type=int, nargs="*", help="only the programs with these numbers")
    options = parser.parse_args()
    programs = generate(options.seed, max([options.count - 1, *options.numbers]) + 1)
    programs = [programs[number] for number in options.numbers] or programs
    if options.print:
        print(*(program.source(options.print, options.print) for program in programs))
        return 0
    total = Counter()
    with runs.set_up(options) as (cluster, python):
        for start in range(0, len(programs), PROGRAMS_PER_PROCESS):
            faults, counts = check(cluster, python, programs[start : start + PROGRAMS_PER_PROCESS])
            for fault in faults:
                print(fault, flush=True)
            total.update(counts, faults=len(faults))
    print(f"{len(programs)} programs:", ", ".join(f"{count} {what}" for what, count in total.items()))
    return int(bool(total["faults"]))


if __name__ == "__main__":
    sys.exit(main())
