"""Numba programs as one person runs them: a first run, a run after an edit, and a second run of real packages."""

import statistics
from functools import partial

import environments
from harness import WORKLOADS
from measure import Bench, Variables, cpu_seconds, median_pair, ratio_row, row, side_by_side

PROGRAMS = WORKLOADS / "numba"

_PACKAGES = {
    "clifford": "clifford_rotors",
    "datashader": "datashader_plots",
    "numba-stats": "numba_stats_distributions",
    "pandas": "pandas_windows",
    "stumpy": "stumpy_profile",
    "UMAP": "umap_embedding",
}


class _Contenders:
    """Plain Numba with its own cache, and jitonce with a store. Both start empty, and keep what each run adds."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.cache, self.store = bench.new_directory(), bench.new_directory()
        self.work = {name: bench.new_directory() for name in ("ours", "theirs")}

    def compare(self, command: list[object], repeats: int = 1) -> tuple[float, float]:
        """The CPU seconds with jitonce and without. Both must print the same."""
        outputs = self.bench.new_directory()

        def run(name: str, *prefix: object) -> None:
            node: Variables = {"JITONCE_STORE": self.store, "JITONCE_LOCAL": self.bench.new_directory()}
            env = {"NUMBA_CACHE_DIR": self.cache, "PYTHONPATH": PROGRAMS, "WORKDIR": self.work[name], **node}
            for log in self.work[name].glob("compiles.*"):
                log.unlink()
            process = self.bench.start_plain(*prefix, *command, env=env).wait(timeout=None)
            assert not process.warnings, process.warnings
            (outputs / name).write_text(process.stdout)

        ours, theirs = partial(run, "ours", self.bench.binary, "run"), partial(run, "theirs")
        seconds = side_by_side(partial(cpu_seconds, ours), partial(cpu_seconds, theirs), repeats)
        assert (outputs / "ours").read_text() == (outputs / "theirs").read_text(), "the results differ"
        return seconds

    def compiles(self) -> str:
        """In the last run of each, by Numba's own events, helpers included."""
        logs = (work.glob("compiles.*") for work in self.work.values())
        return " / ".join(str(sum(len(log.read_text().splitlines()) for log in each)) for each in logs)


def measure_edit(bench: Bench) -> None:
    command = [environments.python("numba"), PROGRAMS / "edited.py"]
    bench.run(command[0], "-c", "import numba")  # a user's first run also installs the hooks
    first, edited = [], []
    for _ in range(bench.repeats):
        contenders = _Contenders(bench)
        first.append(contenders.compare([*command, 1]))
        # The argument stands for an edit, which Numba's own cache would see by the file's time.
        contenders.cache = bench.new_directory()
        edited.append(contenders.compare([*command, 2]))
    ratio_row("The first run, on an empty store", *median_pair(first), 1.10)
    ratio_row("After an edit to each kernel", *median_pair(edited), 0.25)


def measure_packages(bench: Bench) -> None:
    ratios = []
    for name, program in _PACKAGES.items():
        contenders = _Contenders(bench)
        command = [environments.python("numba-packages"), PROGRAMS / "packages" / f"{program}.py"]
        ours, theirs = contenders.compare(command)
        row(f"{name}, first run", f"{ours / theirs:.3f} × ({ours:.2f} / {theirs:.2f} s)")
        ours, theirs = contenders.compare(command, bench.repeats)
        ratio_row(f"{name}, later runs", ours, theirs, 1.05)
        row(f"{name}, compiles in a later run", contenders.compiles())
        ratios.append(ours / theirs)
    mean = statistics.geometric_mean(ratios)
    row("Later runs, geometric mean", f"{mean:.3f} ×", "0.35 ×", mean <= 0.35)


def measure_chain(bench: Bench) -> None:
    contenders = _Contenders(bench)
    command = [environments.python("numba"), PROGRAMS / "call_graph.py", 100]
    contenders.compare([*command, "each"])
    for order, calls in (("top", "the top one"), ("each", "each in turn")):
        seconds = contenders.compare([*command, order], 3 * bench.repeats + 2)
        ratio_row(f"A warm chain of 100 kernels, calling {calls}", *seconds, 1.05)
