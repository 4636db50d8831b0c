"""Real runtimes, cold and warm."""

import multiprocessing
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import environments
from harness import WORKLOADS as PROGRAMS
from measure import Bench, Variables, cpu_seconds, medians, ratio_row, row, side_by_side


@dataclass
class Workload:
    command: list[object]
    cache_variables: list[str]  # each names a directory of the runtime's own cache
    no_cache: Variables | None = None  # turns that cache off, if the runtime has a switch
    env: Variables = field(default_factory=dict)
    ranks: int = 8
    # Makes jitonce cache no more than the runtime does, so that the kernels which it saves do not hide what it costs.
    like_for_like: Variables | None = None
    # For each other order of its kernels, the arguments that come before the rank's number.
    orders: dict[str, list[str]] = field(default_factory=lambda: {"shuffled": []})


# Numba has no switch, so a start-up file takes its cache away.
_NO_NUMBA_CACHE: Variables = {"PYTHONPATH": Path(__file__).parent / "workloads/no_numba_cache"}
_MARKED: Variables = {"JITONCE_NUMBA": "marked"}

# A warm run may cost this much, as a multiple of the runtime's own warm cache plus seconds.
_WARM_RATIO, _WARM_EXTRA = 1.03, 0.030


def numba(_: Bench) -> Workload:
    command = [environments.python("numba"), PROGRAMS / "numba/storm.py"]
    return Workload(command, ["NUMBA_CACHE_DIR"], _NO_NUMBA_CACHE, like_for_like=_MARKED)


def quantecon(_: Bench) -> Workload:
    program = Path(__file__).parent / "workloads/quantecon_storm.py"
    command = [environments.python("numba-libraries"), program]
    return Workload(command, ["NUMBA_CACHE_DIR"], _NO_NUMBA_CACHE, like_for_like=_MARKED)


def pocl(bench: Bench) -> Workload:
    environments.debian("opencl")
    subprocess.run(["cc", PROGRAMS / "opencl/storm.c", "-o", bench.root / "storm", "-lOpenCL"], check=True)
    orders = {"shuffled": ["shuffled"], "rotated": []}
    return Workload([bench.root / "storm"], ["POCL_CACHE_DIR"], {"POCL_KERNEL_CACHE": 0}, orders=orders)


def loopy(_: Bench) -> Workload:
    environments.debian("opencl")
    command = [environments.python("loopy"), PROGRAMS / "opencl/loopy_storm.py"]
    no_cache: Variables = {"LOOPY_NO_CACHE": 1, "PYOPENCL_NO_CACHE": 1, "POCL_KERNEL_CACHE": 0}
    return Workload(command, ["XDG_CACHE_HOME", "POCL_CACHE_DIR"], no_cache)


def jax(_: Bench) -> Workload:
    command = [environments.python("ml"), PROGRAMS / "ml/jax_storm.py"]
    env: Variables = {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0}  # or its own cache keeps none of these
    return Workload(command, ["JAX_COMPILATION_CACHE_DIR"], {"JAX_ENABLE_COMPILATION_CACHE": 0}, env, orders={})


def inductor(_: Bench) -> Workload:
    command = [environments.python("torch"), PROGRAMS / "ml/inductor_ranks.py"]
    # Its precompiled header is under TMPDIR, wherever the rest of its cache is.
    return Workload(command, ["TORCHINDUCTOR_CACHE_DIR", "TMPDIR"], ranks=4, orders={})


WORKLOADS = {make.__name__: make for make in (numba, pocl, loopy, quantecon, jax, inductor)}


class _Trials:
    def __init__(self, bench: Bench, workload: Workload) -> None:
        self.bench, self.workload = bench, workload
        self.crashes = multiprocessing.Value("i")  # trials run in forks

    def own_cache(self) -> Variables:
        return {variable: self.bench.new_directory() for variable in self.workload.cache_variables}

    def plain(self, caches: list[Variables], order: str = "", status: int | None = 0) -> float:
        return self._run([], caches, order, status)

    def jitonce(self, store: Variables, ranks: int, order: str = "") -> float:
        return self._run([self.bench.binary, "run"], [store] * ranks, order, 0)

    def cold(self, ranks: int, order: str = "") -> float:
        return self.jitonce(self.bench.new_store(), ranks, order)

    def limit(self) -> float:
        """The least that the runtime's own cache could cost: one rank cold, and then the others warm."""
        cache = self.own_cache()
        return self.plain([cache]) + self.plain([cache] * (self.workload.ranks - 1))

    def per_rank(self, order: str = "") -> float:
        return self.plain([self.own_cache() for _ in range(self.workload.ranks)], order)

    def shared(self, order: str = "") -> float:
        return self.plain([self.own_cache()] * self.workload.ranks, order, status=None)

    def _run(self, prefix: list[object], ranks: list[Variables], order: str, status: int | None) -> float:
        def trial() -> None:
            command = [*prefix, *self.workload.command, *self.workload.orders.get(order, [])]
            started = [
                self.bench.start_plain(*command, *[rank] * bool(order), env=self.workload.env | env)
                for rank, env in enumerate(ranks)
            ]
            crashes = sum(process.wait(status, timeout=None).status != 0 for process in started)
            with self.crashes.get_lock():
                self.crashes.value += crashes
            assert not [line for process in started for line in process.warnings]

        return cpu_seconds(trial)


def measure_warm(make: Callable[[Bench], Workload], bench: Bench) -> None:
    trials = _Trials(bench, make(bench))
    own = partial(trials.plain, [trials.own_cache()])
    settings: dict[str, Variables] = {"Warm, one process": {}}
    if trials.workload.like_for_like:
        settings["Warm, one process, caching only what the runtime does"] = trials.workload.like_for_like
    for name, variables in settings.items():
        ours = partial(trials.jitonce, bench.new_store() | variables, 1)
        side_by_side(ours, own, 1)
        ratio_row(name, *side_by_side(ours, own, 3 * bench.repeats + 2), _WARM_RATIO, extra=_WARM_EXTRA)
    first, second = side_by_side(own, own, bench.repeats)
    row("The method's error: the runtime's warm cache against itself", f"{first / second:.3f} ×")


def measure_cold(make: Callable[[Bench], Workload], bench: Bench) -> None:
    trials = _Trials(bench, make(bench))
    trials.cold(1)  # a user's first run also installs the hooks and the shim
    cold = side_by_side(partial(trials.cold, 1), lambda: trials.plain([trials.own_cache()]), bench.repeats)
    ratio_row("Cold, one process", *cold, 1.05)
    _many_ranks(trials)


def _many_ranks(trials: _Trials) -> None:
    bench, workload, ranks = trials.bench, trials.workload, trials.workload.ranks
    cold = side_by_side(partial(trials.cold, ranks), trials.limit, bench.repeats)
    ratio_row(f"Cold, {ranks} ranks, against the limit", *cold, 1.10)
    fewer = max(bench.repeats // 2, 1)  # for contenders that cost several times as much
    for order in workload.orders:
        ours = partial(trials.cold, ranks, order)
        cold = side_by_side(ours, partial(trials.shared, order), bench.repeats)
        ratio_row(f"Cold, {order}, against the shared cache", *cold, 1)
        cold = side_by_side(ours, partial(trials.per_rank, order), fewer)
        ratio_row(f"Cold, {order}, against a directory per rank", *cold, 1)

    contenders: dict[str, Callable[[], float]] = {"shared cache": trials.shared, "directory per rank": trials.per_rank}
    if (switch := workload.no_cache) is not None:
        contenders["no cache"] = lambda: trials.plain([trials.own_cache() | switch] * ranks)
    cpu = medians({"limit": trials.limit, **contenders}, fewer)  # one after another, so only roughly
    for name in contenders:
        row(f"Without jitonce, against the limit: {name}", f"{cpu[name] / cpu['limit']:.1f} ×")
    row("Ranks that crashed on the shared cache, and so used less CPU", str(trials.crashes.value))
