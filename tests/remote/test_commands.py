"""The managing commands give on a server what they give on a directory."""

import pytest
from harness import FETCH, wait_until

# These depend on the store's name or on the clock, as do all counts of seconds.
VARYING = {"store", "created", "last_used", "used"}


def steady(answer):
    if isinstance(answer, dict):
        return {name: steady(value) for name, value in answer.items() if name not in VARYING and "seconds" not in name}
    if isinstance(answer, str):
        return answer.partition(", on ")[0]  # a date follows
    return sorted(map(steady, answer), key=repr) if isinstance(answer, list) else answer


def answers(cluster, ask, node):
    def run(*kernels, job):
        assert cluster.run(*FETCH, *kernels, node=f"{node}-{job}", env={"SLURM_JOB_ID": job}).warnings == []
        wait_until(lambda: not cluster.agents())
        return cluster.take_builds()

    def command(*words):
        return words[0], steady(ask(*words, node=node))

    yield command("import", "all.tar.zst")
    yield from (command(name) for name in ("ls", "stats", "verify"))
    yield run(*(f"k{i}" for i in range(50)), job=1)  # which packs them
    yield command("export", f"{node}/again.tar.zst")[1]["entries"]
    yield command("rm", "--name", "k1*")
    yield command("gc", "--dry-run", "--max-size", "1G")
    yield command("verify")
    yield run("k0", "k1", "k2", "new", job=2)
    for words in (["stats", "--job", 1], ["stats", "--last"], ["explain"]):
        name, answer = command(*words)
        yield name, {field: value for field, value in answer.items() if field not in ("bytes", "runtimes", "stored")}
    yield [entry["name"] for entry in ask("ls", "--last", node=node)]
    cluster.jitonce("report", "--output", f"{node}/job.html", node=node)
    yield (cluster.work / node / "job.html").read_text().count("<tr")
    yield ask("gc", "--max-size", "100K", node=node)["kept"]["bytes"] in range(50 << 10, 100 << 10)
    yield ask("rm", "--all", node=node)["removed"]["entries"] > 0
    yield command("ls")
    yield run("k0", job=2)


@pytest.mark.parametrize("count", [60, pytest.param(1200, marks=pytest.mark.long)])
def test_every_command_agrees_with_a_directory(cluster, server, use, ask, count):
    source = {"JITONCE_STORE": cluster.root / "source"}
    cluster.run(*FETCH, *(f"k{i}" for i in range(count)), env=source)
    cluster.jitonce("export", "all.tar.zst", env=source)
    cluster.take_builds()
    for node in ("here", "there"):
        (cluster.work / node).mkdir()
    expected = list(answers(cluster, ask, "here"))
    assert len(expected[1][1]) == count
    use(server)
    for got, want in zip(answers(cluster, ask, "there"), expected, strict=True):
        assert got == want
