"""What a program that compiles nothing pays."""

import sys

from measure import Bench, medians, row, spawn


def measure(bench: Bench) -> None:
    env = bench.env | bench.new_store()
    inside = dict(pair.split("=", 1) for pair in bench.run("env", "-0", env=env).stdout.split("\0") if pair)
    seconds = medians(
        {
            "true": spawn(["true"], env),
            "run true": spawn([bench.binary, "run", "true"], env),
            "python": spawn([sys.executable, "-c", "pass"], env),
            "hooked python": spawn([sys.executable, "-c", "pass"], inside),
        },
        100 * bench.repeats,
    )
    for name, ours, theirs, most in [
        ("`jitonce run true`", "run true", "true", 12),
        ("Python start-up with no JIT imported", "hooked python", "python", 3),
    ]:
        extra = 1000 * (seconds[ours] - seconds[theirs])
        row(name, f"{extra:.1f} ms more than {1000 * seconds[theirs]:.1f} ms", f"{most} ms more", extra <= most)
