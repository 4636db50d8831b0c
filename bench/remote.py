"""Stores on servers: requests, waking, and what a server that has stopped costs."""

import contextlib
import functools
import sys
from collections.abc import Iterator

import environments
import servers
from harness import FETCH, WORKLOADS, wait_until
from measure import Bench, medians, row, spawn, wall_seconds
from proxy import Proxy

AGENTS, ROUND_TRIP = 64, 0.02
NAMES = {"valkey": "Valkey", "versitygw": "S3"}

# Prints when its kernel arrives. It then sleeps, so that its exit takes no CPU from those who are still waiting.
WAITER = """
import time
from _jitonce import client
client.once(client.Key("fetch", "k", {"source": "k"}), load=bytes, build=bytes, dump=bytes)
print(time.time(), flush=True)
time.sleep(2)
"""


@contextlib.contextmanager
def _server(bench: Bench, kind: str) -> Iterator[servers.Server]:
    bench.env = servers.without_the_machines_settings(bench.env)
    with contextlib.closing(servers.KINDS[kind](bench.new_directory())) as server:
        yield server


def _run_on_a_new_node(bench: Bench, *command: object, **variables: object) -> float:
    """Returns the seconds that the program took, and waits for its agent too."""
    node = bench.new_directory().name
    seconds = wall_seconds(lambda: bench.run(*command, node=node, env=variables))
    wait_until(lambda: not bench.agents())
    return seconds


def measure_requests(bench: Bench) -> None:
    job = [*FETCH, "--size=10000", *range(1000)]
    for kind, name in NAMES.items():
        with _server(bench, kind) as server, contextlib.closing(Proxy(server)) as proxy:
            bench.env |= server.new_store(proxy.port)
            for _ in range(3):  # an agent that is cut off while it packs leaves the rest to the next
                _run_on_a_new_node(bench, *job)
            bench.take_builds()
            proxy.requests.clear()
            proxy.delay = ROUND_TRIP
            seconds = _run_on_a_new_node(bench, *job)
            assert not bench.take_builds()
            count = len(proxy.requests)
            row(f"{name}: a new node loads 1,000 kernels", f"{count} round trips, {seconds:.2f} s", "15", count <= 15)


def measure_waking(bench: Bench) -> None:
    with _server(bench, "valkey") as server:
        slowest = []
        for _ in range(bench.repeats):
            bench.env |= server.new_store()
            finish = bench.new_directory() / "finish"
            leader = bench.start(*FETCH, f"--until={finish}", "k", node="leader")
            wait_until((bench.work / "built").exists)
            waiters = [bench.start(sys.executable, "-c", WAITER, node=f"waiter-{i}") for i in range(AGENTS)]
            wait_until(lambda: server.ask("client", "list").count(" sub=1 ") == AGENTS)
            finish.touch()
            ended = finish.stat().st_mtime
            slowest.append(max(float(waiter.wait().stdout) for waiter in waiters) - ended)
            leader.wait()
            assert bench.take_builds() == ["k"]
            wait_until(lambda: not bench.agents())
    times = ", ".join(f"{1000 * seconds:.0f}" for seconds in slowest)
    row(f"{AGENTS} agents wait on Valkey: until the last is served", f"{times} ms", "200 ms", max(slowest) <= 0.2)


def measure_outage(bench: Bench) -> None:
    job = [*FETCH, "--seconds=0.2", *range(100)]
    usual = _run_on_a_new_node(bench, *job)
    for kind, name in NAMES.items():
        with _server(bench, kind) as server:
            store = server.new_store()
            with server.frozen():
                extra = {"hung": _run_on_a_new_node(bench, *job, **store) - usual}
        extra["down"] = _run_on_a_new_node(bench, *job, **store) - usual
        for state, seconds in extra.items():
            row(f"{name} is {state}: what a {usual:.0f} s job waits", f"{seconds:.1f} s", "5 s", seconds <= 5)
        env = bench.env | bench.new_store() | store
        starts = medians({"true": spawn(["true"], env), "run": spawn([bench.binary, "run", "true"], env)}, 300)
        added = 1000 * (starts["run"] - starts["true"])
        row(f"{name} is down: what `jitonce run true` adds", f"{added:.1f} ms", "12 ms", added <= 12)


def measure_first_run(bench: Bench) -> None:
    storm = [environments.python("numba"), WORKLOADS / "numba/storm.py"]
    for kind, name in NAMES.items():
        with _server(bench, kind) as server, contextlib.closing(Proxy(server, delay=ROUND_TRIP)) as proxy:
            stores = {"directory": lambda: {"JITONCE_STORE": bench.new_directory()}}
            stores["server"] = functools.partial(server.new_store, proxy.port)
            trials = {at: lambda new=new: _run_on_a_new_node(bench, *storm, **new()) for at, new in stores.items()}
            seconds = medians(trials, bench.repeats)
            ratio = seconds["server"] / seconds["directory"]
            row(f"{name}: a first run of 14 Numba kernels", f"{ratio:.2f} × a directory's {seconds['directory']:.1f} s")
