"""`jitonce cc` beside ccache."""

import contextlib
import time
from collections.abc import Callable

import environments
from measure import Bench, Variables, cpu_seconds, medians, ratio_row, spawn

HEADERS = "".join(f"#include <{name}.h>\n" for name in ("math", "stdio", "stdlib", "string", "complex", "stdint"))
KERNEL = "void k{0}(double *x, int n) {{ for (int i = 0; i < n; i++) x[i] = sin(x[i]) * {0} + sqrt(x[i] + i); }}\n"
ARGUMENTS = ["gcc", "-O2", "-c", "k.c", "-o"]


def measure(bench: Bench) -> None:
    environments.debian("bench")
    (bench.work / "k.c").write_text(HEADERS + "".join(KERNEL.format(i) for i in range(100)))
    time.sleep(3)  # both distrust a file that has only just changed

    def fresh() -> Variables:
        return bench.new_store() | {"CCACHE_DIR": bench.new_directory()}

    def eight(*wrapper: object) -> Callable[[], float]:
        def trial() -> None:
            env = fresh()
            for process in [bench.start_plain(*wrapper, *ARGUMENTS, f"{i}.o", env=env) for i in range(8)]:
                process.wait()

        return lambda: cpu_seconds(trial)

    cpu = medians({"jitonce": eight(bench.binary, "cc"), "ccache": eight("ccache")}, bench.repeats)
    ratio_row("CPU of 8 cold at once, against ccache", cpu["jitonce"], cpu["ccache"], 0.25)

    env = bench.env | fresh()
    hits = {
        "jitonce": spawn([bench.binary, "cc", *ARGUMENTS, "k.o"], env),
        "ccache": spawn(["ccache", *ARGUMENTS, "k.o"], env),
    }
    with contextlib.chdir(bench.work):
        seconds = medians(hits, 100 * bench.repeats)
    assert "direct_cache_hit\t0" not in bench.run_plain("ccache", "--print-stats", env=env).stdout
    ratio_row("A hit, against ccache's direct mode", 1000 * seconds["jitonce"], 1000 * seconds["ccache"], 1.5, "ms")
