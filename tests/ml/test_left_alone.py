import json

import environments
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


def test_doctor_says_what_is_left_alone_and_why(cluster, ml_python):
    path = f"{ml_python.parent}:{cluster.env['PATH']}"
    report = json.loads(cluster.jitonce("doctor", "--json", env={"PATH": path}, status=None).stdout)
    rows = {row["name"]: row for row in report["runtimes"] if row["gets"] == "left alone" and row["note"]}
    assert rows.keys() == {"dolfinx", "firedrake", "pytensor"}
    assert rows["pytensor"]["version"]


@pytest.mark.long
def test_dolfinx_gives_the_same_results_with_no_more_compiles(cluster):
    prefix = environments.prefix("dolfinx")
    log, compiler = cluster.work / "compiled", cluster.work / "gcc"
    compiler.write_text(f'#!/bin/sh\ncase "$*" in *" -c "*) echo >>"{log}" ;; esac\nexec "{prefix}/bin/gcc" "$@"\n')
    compiler.chmod(0o755)
    cluster.env.update(PATH=f"{prefix}/bin:{cluster.env['PATH']}", CC=compiler, HYDRA_IFACE="lo", UCX_TLS="self,sm")

    def solve(home, *wrapper):
        log.write_text("")
        program = [*wrapper, prefix / "bin/python", WORKLOADS / "ml" / "dolfinx_poisson.py"]
        first, second = (["-n", 1, "-env", "JITONCE_LOCAL", cluster.local(node), *program] for node in "ab")
        process = cluster.run_plain(prefix / "bin/mpiexec", *first, ":", *second, env={"HOME": home})
        assert process.warnings == []
        return process.stdout, len(log.read_text())

    ours = [solve(cluster.home, cluster.binary, "run") for _ in ("cold", "warm")]
    plain = [solve(cluster.work) for _ in ("cold", "warm")]
    assert ours == plain
    assert [(output.split()[0], count) for output, count in plain] == [("2", 3), ("2", 0)]
