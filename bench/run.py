"""Measures jitonce beside its contenders, and prints the tables of docs/performance.md. Run it on an idle machine."""

import argparse
import functools
import itertools
from collections.abc import Callable

import agent
import building
import compiler
import environments
import filesystem
import programs
import remote
import startup
import stores
import storms
import warming
from measure import Bench, row

PARTS: dict[str, Callable[[Bench], None]] = {
    "edit": programs.measure_edit,
    "packages": programs.measure_packages,
    "chain": programs.measure_chain,
    "warming-jobs": warming.measure_jobs,
    "warming-import": warming.measure_import,
    "warming-ahead": warming.measure_ahead,
    "startup": startup.measure,
    "agent": agent.measure_load,
    "waiting": agent.measure_waiting,
    "cc": compiler.measure,
    **{f"builders-{name}": functools.partial(building.measure, name) for name in building.RUNTIMES},
    "filesystem": filesystem.measure,
    "remote-requests": remote.measure_requests,
    "remote-waking": remote.measure_waking,
    "remote-outage": remote.measure_outage,
    "remote-first": remote.measure_first_run,
    "explain": stores.measure_explain,
    "loose": functools.partial(stores.measure, "loose"),
    "packed": functools.partial(stores.measure, "packed"),
    **{
        f"{name}-{state}": functools.partial(measure, make)
        for name, make in storms.WORKLOADS.items()
        for state, measure in (("warm", storms.measure_warm), ("cold", storms.measure_cold))
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}, or half a name")
    parser.add_argument("--repeats", type=int, default=3, help="of the longest trials; shorter ones get more")
    options = parser.parse_args()
    chosen = {word: [name for name in PARTS if word in (name, *name.split("-"))] for word in options.parts}
    if unknown := [word for word, names in chosen.items() if not names]:
        parser.error(f"no part is called {unknown[0]}; use {', '.join(PARTS)}")
    for name in dict.fromkeys(itertools.chain(*chosen.values())) or PARTS:
        print(f"\n### {name}\n\n| Measure | Result | Target |\n|---|---|---|", flush=True)
        try:
            with Bench(options.repeats) as bench:
                PARTS[name](bench)
        except environments.Unavailable as error:
            row("Not measured", str(error))


if __name__ == "__main__":
    main()
