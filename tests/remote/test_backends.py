"""The suite that every backend passes, on real servers and through a proxy that misbehaves."""

import os

import pytest
import servers
from harness import FETCH, REPOSITORY, Process
from proxy import FAULTS, Proxy


def run_suite(store, *flags):
    env = servers.without_the_machines_settings(os.environ) | store | {"CGO_ENABLED": "0"}
    command = [
        "go",
        "test",
        "-trimpath",
        "-vet=off",
        "-count=1",
        "-tags=servers",
        *flags,
        "./internal/store/backend/remote",
    ]
    suite = Process(command, cwd=REPOSITORY, env=env).wait(None, timeout=900)
    assert suite.status == 0, suite.stdout + suite.stderr
    assert "no test" not in suite.stdout


def test_the_suite_passes_through_faults(server, closing):
    proxy = closing(Proxy(server, one_in=29))
    run_suite(server.new_store(proxy.port))
    assert set(proxy.struck) == set(FAULTS)


def test_a_server_that_ignores_conditions_passes_the_rest(started):
    run_suite(started("garage").new_store(), "-skip=/one_claimant|/a_long_listing")


def run_on_three_nodes(cluster, kernels):
    jobs = cluster.together(
        [[*FETCH, "--size=100000", *kernels[::step]] for step in (1, -1, 1, -1, 1, -1)], nodes="abc"
    )
    return [job.warnings for job in jobs], cluster.take_builds()


def test_faults_that_a_retry_mends_cost_nothing(cluster, server, use, ask):
    proxy, kernels = use(server, one_in=19), sorted(f"k{i}" for i in range(40))
    assert run_on_three_nodes(cluster, kernels) == ([[]] * 6, kernels)
    assert set(proxy.struck) == set(FAULTS)
    proxy.one_in = 0
    assert (ask("stats")["compiles"], ask("verify")["entries"]) == (40, 40)


@pytest.mark.parametrize("one_in", [1, 2])
def test_worse_faults_cost_only_compiles(cluster, server, use, ask, one_in):
    proxy, kernels = use(server, one_in=one_in), [f"k{i}" for i in range(8)]
    warnings, builds = run_on_three_nodes(cluster, kernels)  # fetch.py checks the bytes
    assert set(builds) == set(kernels)
    assert max(map(len, warnings)) <= 1
    proxy.one_in = 0
    assert ask("verify")["problems"] == []
