import json

import pytest
from harness import WORKLOADS


@pytest.mark.parametrize("size", ["small", pytest.param("large", marks=pytest.mark.long)])
def test_pytensor_gives_the_same_results_with_no_more_compiles(cluster, ml_python, size):
    def outcome(run, home):
        process = run(ml_python, WORKLOADS / "ml" / "pytensor_function.py", size, env={"HOME": home})
        assert process.warnings == []
        result, compiles = process.stdout.splitlines()
        return result, int(compiles)

    ours = [outcome(cluster.run, cluster.home) for _ in ("cold", "warm")]
    plain = [outcome(cluster.run_plain, cluster.work) for _ in ("cold", "warm")]
    assert ours == plain
    assert plain[0][1] > plain[1][1] == 0


def test_doctor_says_what_is_left_alone_and_what_it_tried(cluster, ml_python):
    path = f"{ml_python.parent}:{cluster.env['PATH']}"
    report = json.loads(cluster.jitonce("doctor", "--json", env={"PATH": path}).stdout)
    rows = {row["name"]: row for row in report["runtimes"] if row["gets"] == "left alone" and row["note"]}
    assert rows.keys() == {"firedrake"}
    [pytensor] = [row for row in report["runtimes"] if row["name"] == "pytensor"]
    assert pytensor["version"] and "Numba" in pytensor["note"]
    trials = {row["name"]: row["trial"] for row in report["runtimes"]}
    assert [trials[name] for name in ("jax", "pytensor", "triton")] == ["shared", "hooked", "hooked"]
