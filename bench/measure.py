"""Interleaved repeats, and CPU time that includes the agent's."""

import contextlib
import ctypes
import multiprocessing
import os
import resource
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from harness import REPOSITORY, Cluster

_PR_SET_CHILD_SUBREAPER = 36

Variables = dict[str, object]


class Bench(Cluster):
    def __init__(self, repeats: int) -> None:
        super().__init__(REPOSITORY / "jitonce", Path(tempfile.mkdtemp(prefix="jitonce-bench-")))
        self.repeats = repeats
        self.env["PYTHONDONTWRITEBYTECODE"] = None

    def __enter__(self) -> "Bench":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
        shutil.rmtree(self.root, ignore_errors=True)

    def new_directory(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.root))

    def new_store(self) -> Variables:
        """An empty store, and a node that has never run."""
        return {"JITONCE_STORE": self.new_directory(), "JITONCE_LOCAL": self.new_directory()}


def cpu_seconds(trial: Callable[[], object]) -> float:
    """Of all that the trial starts. Agents detach, so this process adopts them and waits for their end."""
    prctl = ctypes.CDLL(None).prctl
    prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    trial()
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    prctl(_PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def side_by_side(ours: Callable[[], float], theirs: Callable[[], float], repeats: int) -> tuple[float, float]:
    """The CPU seconds of both, from the repeat with the median ratio.

    A virtual core's speed can halve from one second to the next. So the two run at once on one core,
    where the kernel interleaves them every few milliseconds, and both meet the same speeds.
    """
    pairs = []
    for repeat in range(repeats):
        turn = -1 if repeat % 2 else 1
        results = [_start_on_one_core(trial) for trial in (ours, theirs)[::turn]]
        first, second = [result() for result in results][::turn]
        pairs.append((first, second))
    return median_pair(pairs)


def median_pair(pairs: list[tuple[float, float]]) -> tuple[float, float]:
    """The one with the median ratio."""
    return sorted(pairs, key=lambda pair: pair[0] / pair[1])[len(pairs) // 2]


def _start_on_one_core(trial: Callable[[], float]) -> Callable[[], float]:
    """In a process of its own, which adopts this trial's agents and no other's."""
    context = multiprocessing.get_context("fork")
    seconds = context.Value("d")

    def run() -> None:
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        seconds.value = trial()

    def result() -> float:
        process.join()
        assert process.exitcode == 0, "a trial failed"
        return float(seconds.value)

    process = context.Process(target=run)
    process.start()
    return result


def wall_seconds(trial: Callable[[], object]) -> float:
    began = time.perf_counter()
    trial()
    return time.perf_counter() - began


def spawn(command: list[object], env: Mapping[str, object]) -> Callable[[], float]:
    """Times a command that lasts milliseconds, with nothing else on the clock."""
    words = [str(word) for word in command]
    variables = {name: str(value) for name, value in env.items() if value is not None}

    def run() -> None:
        _, status = os.waitpid(os.posix_spawnp(words[0], words, variables), 0)
        assert status == 0, f"{words} failed"

    return lambda: wall_seconds(run)


def medians(contenders: Mapping[str, Callable[[], float]], repeats: int) -> dict[str, float]:
    """Each repeat runs every contender, in the reverse order of the last, so that drift favours none."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for repeat in range(repeats):
        for name in list(contenders)[:: -1 if repeat % 2 else 1]:
            samples[name].append(contenders[name]())
    return {name: statistics.median(values) for name, values in samples.items()}


def row(measure: str, result: str, target: str = "", met: bool = True) -> None:
    print(f"| {measure} | {result} | {target}{'' if met else ': **missed**'} |", flush=True)


def ratio_row(measure: str, ours: float, theirs: float, most: float, unit: str = "s", extra: float = 0) -> None:
    """The target is `most` times theirs, plus `extra` seconds."""
    target = f"{most:.2f} ×" + (f" + {1000 * extra:.0f} ms" if extra else "")
    row(measure, f"{ours / theirs:.3f} × ({ours:.2f} / {theirs:.2f} {unit})", target, ours <= most * theirs + extra)
