import json

import pytest
import servers
from proxy import Proxy


@pytest.fixture(scope="session")
def started(tmp_path_factory):
    """Returns the server of a kind, which all the tests of one worker share."""
    running = {}

    def start(kind):
        if kind not in running:
            running[kind] = servers.KINDS[kind](tmp_path_factory.mktemp(kind))
        return running[kind]

    yield start
    for server in running.values():
        server.close()


@pytest.fixture(params=["valkey", "minio", pytest.param("versitygw", marks=pytest.mark.long)])
def server(request, started):
    return started(request.param)


@pytest.fixture
def closing():
    """Closes a test's own servers and proxies when it ends."""
    opened = []
    yield lambda thing: opened.append(thing) or thing
    for thing in opened:
        thing.close()


@pytest.fixture
def cluster(cluster):
    cluster.env = servers.without_the_machines_settings(cluster.env)
    return cluster


@pytest.fixture
def use(cluster, closing):
    """Gives the cluster a new store on a server. With options, it is behind a proxy, which is returned."""

    def use(server, **options):
        proxy = closing(Proxy(server, **options)) if options else None
        cluster.env.update(server.new_store(proxy and proxy.port))
        return proxy

    return use


@pytest.fixture
def ask(cluster):
    return lambda *command, **options: json.loads(cluster.jitonce(*command, "--json", **options).stdout)


@pytest.fixture
def findings(ask):
    """What doctor says, as one text."""
    return lambda **options: "\n".join(f"{f['level']}: {f['text']}" for f in ask("doctor", **options)["findings"])
