"""Interleaved repeats, and CPU time that includes the agent's."""

import contextlib
import ctypes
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


def ratio_row(measure: str, ours: float, theirs: float, most: float, unit: str = "s") -> None:
    row(measure, f"{ours / theirs:.2f} × ({ours:.2f} / {theirs:.2f} {unit})", f"{most:.2f} ×", ours <= most * theirs)
