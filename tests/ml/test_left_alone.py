import environments
import pytest
from harness import WORKLOADS


def test_pytensor_gives_the_same_results_with_no_more_compiles(cluster, ml_python):
    def outcome(run, factor):
        process = run(ml_python, WORKLOADS / "ml" / "pytensor_function.py", factor)
        assert process.warnings == []
        result, compiles = process.stdout.splitlines()
        return result, int(compiles)

    factors = (3, 3, 5)  # cold, warm, and a graph that shares most of its parts
    ours = [outcome(cluster.run, factor) for factor in factors]
    cluster.env["HOME"] = cluster.work
    plain = [outcome(cluster.run_plain, factor) for factor in factors]

    assert [result for result, _ in ours] == [result for result, _ in plain]
    assert all(our_count <= count for (_, our_count), (_, count) in zip(ours, plain)), (ours, plain)
    assert plain[0][1] > 0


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
