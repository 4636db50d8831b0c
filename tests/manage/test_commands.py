"""The commands as users type them, on stores that a stand-in compiler fills."""

import os
import pty
import shlex

import pytest
from harness import FETCH, wait_until


def names(entries):
    return [entry["name"] for entry in entries]


def test_every_command_copes_with_no_store_and_makes_none(cluster, ask):
    for command in ("stats", "ls", "verify", "gc", "config"):
        assert cluster.jitonce(command).stderr == ""
    assert ask("ls") == []
    assert ask("stats", "--last")["compiles"] == 0
    assert ask("rm", "--all")["removed"]["entries"] == 0
    for command in ("explain", "report"):
        assert "no job is on record" in cluster.jitonce(command, status=1).stderr
    assert not cluster.store.exists()


def test_stats_tells_jobs_apart(cluster, ask):
    def counts(*flags):
        stats = ask("stats", *flags)
        return stats["hits"], stats["compiles"], stats["bypasses"]

    cluster.run(*FETCH, "a", "b", env={"SLURM_JOB_ID": 1})
    cluster.run(*FETCH, "a", "b", "c", env={"SLURM_JOB_ID": 11}, node="b")
    assert counts("--job", 1) == (0, 2, 0)
    assert counts("--last") == counts("--job", 11) == (2, 1, 0)
    assert counts() == counts("--since", "1 day") == (2, 3, 0)
    assert counts("--since", "0s") == (0, 0, 0)
    assert cluster.jitonce("stats").stdout.splitlines()[-1].split()[:5] == ["total", "2", "3", "0", "0"]
    assert "not on record" in cluster.jitonce("stats", "--job", 2, status=1).stderr

    cluster.run("--mode", "nocache", *FETCH, "a")
    assert counts("--last") == (0, 0, 1)
    assert "cannot be cached: the mode is nocache" in cluster.jitonce("explain").stdout
    cluster.run("true")
    wait_until(lambda: counts("--last") == (0, 0, 0))


def test_rm_reaches_the_nodes_copies(cluster, ask):
    cluster.run(*FETCH, "m.keep", "m.drop", "m.dropped")
    cluster.take_builds()
    assert names(ask("ls", "--name", "drop*")) == ["m.drop", "m.dropped"]
    assert names(ask("ls", "--older-than", "1h")) == []
    assert "did you mean numba?" in cluster.jitonce("ls", "--runtime", "nunba").stderr
    cluster.jitonce("rm", status=125)
    cluster.jitonce("rm", "--runtime", "fetch", "--job", "", status=125)
    assert ask("rm", "--last", "--dry-run")["removed"]["entries"] == 3
    assert ask("rm", "--name", "drop")["removed"]["entries"] == 1
    cluster.run(*FETCH, "m.keep", "m.drop", "m.dropped")
    assert cluster.take_builds() == ["m.drop"]


def test_verify_finds_damage_and_fix_removes_it(cluster, ask):
    cluster.run(*FETCH, "a", "b")
    with cluster.entry_files()[0].open("r+b") as file:
        file.seek(-20, os.SEEK_END)
        file.write(b"!")
    assert "checksum" in cluster.jitonce("verify", status=1).stdout
    assert "left out 1 damaged entry" in cluster.jitonce("export", "a.tar.zst").stderr
    assert [problem["removed"] for problem in ask("verify", "--fix")["problems"]] == [True]
    assert ask("verify")["entries"] == 1


def test_entries_in_packs_are_managed_like_any_other(cluster, ask):
    kernels = [f"k{i}" for i in range(40)]
    cluster.run(*FETCH, *kernels)
    wait_until(lambda: not cluster.agents())
    assert cluster.entry_files() == []
    assert ask("export", "all.tar.zst")["entries"] == 40
    assert ask("rm", "--name", "k3*")["removed"]["entries"] == 11
    assert ask("gc", "--max-size", "20K")["kept"]["entries"] == len(ask("ls")) < 20

    (pack,) = cluster.store.glob("v1/packs/*.pack")
    pack.write_bytes(b"?" + pack.read_bytes()[1:])
    assert "pack" in cluster.jitonce("verify", status=1).stdout
    cluster.jitonce("verify", "--fix")
    assert not pack.exists()

    cluster.take_builds()
    cluster.jitonce("import", "--store", cluster.root / "image", "all.tar.zst")
    cluster.run("--read-store", cluster.root / "image", *FETCH, *kernels, node="b")
    assert cluster.take_builds() == []


def test_the_store_keeps_itself_under_its_size(cluster, ask):
    cluster.env["JITONCE_MAX_SIZE"] = "1 MB"
    for job in "xyz":
        cluster.run(*FETCH, "--size=100000", "hot", *(f"{job}{i}" for i in range(6)))
    wait_until(lambda: not cluster.agents())
    assert 700_000 < sum(path.stat().st_size for path in cluster.store.rglob("*") if path.is_file()) <= 1 << 20
    assert {"hot", *(f"z{i}" for i in range(6))} <= set(names(ask("ls")))


def test_archives_go_through_pipes_and_are_refused_whole(cluster, ask):
    cluster.run(*FETCH, "--size=100000", "a", "b")
    jitonce, other = shlex.quote(str(cluster.binary)), cluster.root / "another störe"
    cluster.run_plain("sh", "-c", f"{jitonce} export --name a - | {jitonce} import --store '{other}' -")
    assert names(ask("ls", "--store", other)) == ["a"]

    cluster.jitonce("export", "all.tar.zst")
    (cluster.work / "cut.tar.zst").write_bytes((cluster.work / "all.tar.zst").read_bytes()[:-3])
    assert "cut short" in cluster.jitonce("import", "--store", other, "cut.tar.zst", status=1).stderr
    refusal = cluster.jitonce("import", "--store", other, "--max-size", "150K", "all.tar.zst", status=1)
    assert "raise JITONCE_MAX_SIZE" in refusal.stderr
    assert names(ask("ls", "--store", other)) == ["a"]


@pytest.mark.parametrize("command", [["export"], ["report", "-o"]])
def test_an_output_replaces_only_its_own_kind(cluster, command):
    cluster.run(*FETCH, "a")
    (cluster.work / "thesis").write_text("years of work")
    assert "choose another name" in cluster.jitonce(*command, "thesis", status=1).stderr
    assert "cannot write missing/out: no such" in cluster.jitonce(*command, "missing/out", status=1).stderr
    cluster.jitonce(*command, "out")
    cluster.jitonce(*command, "out")
    assert (cluster.work / "thesis").read_text() == "years of work"
    assert sorted(path.name for path in cluster.work.iterdir()) == ["built", "out", "thesis"]


def test_a_newer_format_is_left_untouched(cluster):
    future = cluster.store / "v2/objects/one.entry"
    cluster.store.mkdir(mode=0o700)
    future.parent.mkdir(parents=True)
    future.write_text("from the future")
    for command in (["gc", "--max-size", "0"], ["rm", "--all"], ["verify", "--fix"]):
        assert "newer format v2" in cluster.jitonce(*command).stderr
    assert future.read_text() == "from the future"


def test_names_stay_text_and_only_terminals_get_colour(cluster, ask):
    name = "<b>é\x1b[2J\nx"
    cluster.run(*FETCH, name)
    assert names(ask("ls")) == [name]
    for command in ("ls", "explain"):
        printed = cluster.jitonce(command).stdout
        assert "<b>é\\x1b[2J\\nx" in printed
        assert "\x1b" not in printed
    screen, terminal = pty.openpty()
    cluster.jitonce("ls", stdout=terminal, env={"TERM": "xterm", "NO_COLOR": None})
    assert os.read(screen, 4096).startswith(b"\x1b[1mRUNTIME")
    os.close(screen)
    os.close(terminal)


def test_config_shows_sources_and_a_run_obeys_them(cluster, ask):
    project = cluster.work / "jitonce.toml"
    project.write_bytes('\ufeffmax_size = "2 GB"\r\nstore = "~/mes données"\r\nmode = "NoCache"\r\n'.encode())
    del cluster.env["JITONCE_STORE"]
    settings = ask("config", "--salt", "s", env={"JITONCE_MODE": "Normal"})
    assert settings["max_size"] == {"value": "2G", "source": str(project)}
    assert [settings[name]["source"] for name in ("mode", "salt", "numba")] == ["JITONCE_MODE", "--salt", "default"]
    assert cluster.jitonce("config", "store").stdout == f"{cluster.home}/mes données\n"
    cluster.run("--mode", "normal", *FETCH, "a")
    assert names(ask("ls", "--store", cluster.home / "mes données")) == ["a"]

    project.write_text("\nmax_size = 2G\n")
    assert f"{project}:2: " in cluster.jitonce("config", status=125).stderr
