"""Real runtimes, cold and warm."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import environments
from harness import WORKLOADS as PROGRAMS
from measure import Bench, Variables, cpu_seconds, medians, ratio_row, row


@dataclass
class Workload:
    command: list[object]
    cache_variables: list[str]  # each names a directory of the runtime's own cache
    no_cache: Variables | None = None  # turns that cache off, if the runtime has a switch
    env: Variables = field(default_factory=dict)
    ranks: int = 8
    shuffles: bool = True  # whether an argument changes the order of its kernels


# Numba has no switch, so a start-up file takes its cache away.
_NO_NUMBA_CACHE: Variables = {"PYTHONPATH": Path(__file__).parent / "workloads/no_numba_cache"}


def numba(_: Bench) -> Workload:
    return Workload([environments.python("numba"), PROGRAMS / "numba/storm.py"], ["NUMBA_CACHE_DIR"], _NO_NUMBA_CACHE)


def quantecon(_: Bench) -> Workload:
    program = Path(__file__).parent / "workloads/quantecon_storm.py"
    return Workload([environments.python("numba-libraries"), program], ["NUMBA_CACHE_DIR"], _NO_NUMBA_CACHE)


def pocl(bench: Bench) -> Workload:
    environments.debian("opencl")
    subprocess.run(["cc", PROGRAMS / "opencl/storm.c", "-o", bench.root / "storm", "-lOpenCL"], check=True)
    return Workload([bench.root / "storm"], ["POCL_CACHE_DIR"], {"POCL_KERNEL_CACHE": 0})


def loopy(_: Bench) -> Workload:
    environments.debian("opencl")
    command = [environments.python("loopy"), PROGRAMS / "opencl/loopy_storm.py"]
    no_cache: Variables = {"LOOPY_NO_CACHE": 1, "PYOPENCL_NO_CACHE": 1, "POCL_KERNEL_CACHE": 0}
    return Workload(command, ["XDG_CACHE_HOME", "POCL_CACHE_DIR"], no_cache)


def jax(_: Bench) -> Workload:
    command = [environments.python("ml"), PROGRAMS / "ml/jax_storm.py"]
    env: Variables = {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0}  # or its own cache keeps none of these
    return Workload(command, ["JAX_COMPILATION_CACHE_DIR"], {"JAX_ENABLE_COMPILATION_CACHE": 0}, env, shuffles=False)


def inductor(_: Bench) -> Workload:
    command = [environments.python("torch"), PROGRAMS / "ml/inductor_ranks.py"]
    # Its precompiled header is under TMPDIR, wherever the rest of its cache is.
    return Workload(command, ["TORCHINDUCTOR_CACHE_DIR", "TMPDIR"], ranks=4, shuffles=False)


WORKLOADS = {make.__name__: make for make in (numba, pocl, loopy, quantecon, jax, inductor)}


class _Trials:
    def __init__(self, bench: Bench, workload: Workload) -> None:
        self.bench, self.workload = bench, workload
        self.crashes = 0

    def own_cache(self) -> Variables:
        return {variable: self.bench.new_directory() for variable in self.workload.cache_variables}

    def plain(self, caches: list[Variables], shuffled: bool = False, status: int | None = 0) -> float:
        return self._run([], caches, shuffled, status)

    def jitonce(self, store: Variables, ranks: int, shuffled: bool = False) -> float:
        return self._run([self.bench.binary, "run"], [store] * ranks, shuffled, 0)

    def limit(self) -> float:
        cache = self.own_cache()
        return self.plain([cache]) + self.plain([cache] * (self.workload.ranks - 1))

    def shared(self, shuffled: bool) -> float:
        return self.plain([self.own_cache()] * self.workload.ranks, shuffled, status=None)

    def _run(self, prefix: list[object], ranks: list[Variables], shuffled: bool, status: int | None) -> float:
        def trial() -> None:
            started = [
                self.bench.start_plain(*prefix, *self.workload.command, *[rank] * shuffled, env=self.workload.env | env)
                for rank, env in enumerate(ranks)
            ]
            self.crashes += sum(process.wait(status, timeout=None).status != 0 for process in started)
            assert not [line for process in started for line in process.warnings]

        return cpu_seconds(trial)


def measure(make: Callable[[Bench], Workload], bench: Bench) -> None:
    trials = _Trials(bench, make(bench))
    _one_process(trials)
    _many_ranks(trials)


def _one_process(trials: _Trials) -> None:
    bench = trials.bench
    cache, store = trials.own_cache(), bench.new_store()
    warm = {"jitonce": lambda: trials.jitonce(store, 1), "own": lambda: trials.plain([cache])}
    medians(warm, 1)
    cpu = medians(warm, 3 * bench.repeats + 2)
    ratio_row("Warm, one process", cpu["jitonce"], cpu["own"], 1.03)
    cold = {"jitonce": lambda: trials.jitonce(bench.new_store(), 1), "own": lambda: trials.plain([trials.own_cache()])}
    cpu = medians(cold, 2 * bench.repeats - 1)
    ratio_row("Cold, one process", cpu["jitonce"], cpu["own"], 1.05)


def _many_ranks(trials: _Trials) -> None:
    bench, workload, ranks = trials.bench, trials.workload, trials.workload.ranks
    contenders = {
        "jitonce": lambda: trials.jitonce(bench.new_store(), ranks),
        "limit": trials.limit,
        "shared cache": lambda: trials.shared(shuffled=False),
        "directory per rank": lambda: trials.plain([trials.own_cache() for _ in range(ranks)]),
    }
    if (switch := workload.no_cache) is not None:
        contenders["no cache"] = lambda: trials.plain([trials.own_cache() | switch] * ranks)
    if workload.shuffles:
        contenders["jitonce, shuffled"] = lambda: trials.jitonce(bench.new_store(), ranks, shuffled=True)
        contenders["shared cache, shuffled"] = lambda: trials.shared(shuffled=True)
    cpu = medians(contenders, bench.repeats)
    limit = cpu.pop("limit")
    ratio_row(f"Cold, {ranks} ranks, against the limit", cpu.pop("jitonce"), limit, 1.10)
    if workload.shuffles:
        ours, theirs = cpu.pop("jitonce, shuffled"), min(cpu["shared cache, shuffled"], cpu["directory per rank"])
        row("The same, shuffled", f"{ours / limit:.2f} ×", f"below {theirs / limit:.2f} ×", ours < theirs)
    for name, seconds in cpu.items():
        row(f"Without jitonce: {name}", f"{seconds / limit:.2f} ×")
    row("Ranks that crashed on the shared cache, and so used less CPU", str(trials.crashes))
