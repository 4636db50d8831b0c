"""Warm runs of the runtimes that call a C compiler, beside warm runs on their own caches."""

import environments
from harness import WORKLOADS
from measure import Bench, Variables, cpu_seconds, ratio_row, side_by_side

# The environment of each.
RUNTIMES = {
    **dict.fromkeys(["pyximport", "inline", "autowrap", "codepy", "devito"], "builders"),
    **{"pytensor": "ml", "dace": "dace", "ffcx": "dolfinx"},
}


def measure(runtime: str, bench: Bench) -> None:
    (bench.work / "number.h").write_text("#define N 100\n")
    own: Variables = {"HOME": bench.new_directory(), "TMPDIR": bench.new_directory()}
    own["DACE_default_build_folder"] = bench.new_directory()
    bench.env["TMPDIR"] = bench.new_directory()

    def compare(count: int, on_a_new_node: bool) -> None:
        command = [environments.python(RUNTIMES[runtime]), WORKLOADS / "builders/modules.py", runtime, 1, count]

        def ours() -> float:
            node = {"JITONCE_LOCAL": bench.new_directory()} if on_a_new_node else {}
            return cpu_seconds(lambda: bench.run(*command, env=node))

        def theirs() -> float:
            return cpu_seconds(lambda: bench.run_plain(*command, env=own))

        if not on_a_new_node:
            side_by_side(ours, theirs, 1)
        where = "a new node" if on_a_new_node else "the same node"
        ratio_row(f"CPU of {runtime}, {count} warm on {where}", *side_by_side(ours, theirs, bench.repeats), 1.1)

    compare(1, on_a_new_node=False)
    compare(1, on_a_new_node=True)
    compare(5, on_a_new_node=False)
