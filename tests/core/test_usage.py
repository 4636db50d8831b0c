import json
import subprocess

import pytest
from harness import FETCH, REPOSITORY


@pytest.mark.parametrize(
    ("arguments", "env", "advice"),
    [
        (["--mode", "fast"], {}, "normal, readonly, rank0, recache, nocache or bypass"),
        (["--numba=some"], {}, "marked or all"),
        (["--runtimes=-nmuba"], {}, "numba"),
        (["--max-wait", "soon"], {}, "90s"),
        (["--stoer=x"], {}, "--store"),
        ([], {"JITONCE_MODE": "fast"}, "normal, readonly"),
    ],
)
def test_bad_usage_exits_125_and_names_what_is_valid(cluster, arguments, env, advice):
    process = cluster.run(*arguments, "touch", "ran", env=env, status=125)
    assert process.stderr.startswith("jitonce: ")
    assert advice in process.stderr
    assert not (cluster.work / "ran").exists()


def test_commands_that_cannot_run_exit_as_they_do_under_env(cluster):
    (cluster.work / "data").touch()
    for command, status in [((), 125), (("./data",), 126), (("no-such-command",), 127)]:
        assert len(cluster.run(*command, status=status).warnings) == 1


def test_flags_end_at_the_command(cluster):
    assert cluster.run("--salt=x", "echo", "--mode", "-v", "--", "--help").stdout == "--mode -v -- --help\n"
    assert cluster.run("--", "echo", "-h").stdout == "-h\n"


def test_env_keeps_text_as_text(cluster):
    salt = "it's $(touch ran) `touch ran` \\ é\n*"
    script = 'eval "$("$0" env --salt "$1")"; printf %s "$JITONCE_SALT"'
    assert cluster.run_plain("sh", "-c", script, cluster.binary, salt).stdout == salt
    assert json.loads(cluster.jitonce("env", "--json", "--salt", salt).stdout)["JITONCE_SALT"] == salt
    assert not (cluster.work / "ran").exists()


def test_the_log_has_a_line_for_each_kernel(cluster):
    kinds = [line.split()[1] for line in cluster.run("-v", *FETCH, "a", "a").warnings]
    assert kinds == ["compile", "hit"]


def test_version_and_help(cluster):
    assert (REPOSITORY / "internal/version/VERSION").read_text().strip() in cluster.jitonce("version").stdout
    assert "srun jitonce run" in cluster.jitonce("--help").stdout


@pytest.mark.long
def test_a_plain_go_build_is_static_and_keeps_descriptors_closed(cluster, tmp_path):
    subprocess.run(["go", "build", "-o", tmp_path, "./cmd/jitonce"], cwd=REPOSITORY, check=True)
    headers = subprocess.run(["readelf", "-l", tmp_path / "jitonce"], capture_output=True, text=True, check=True)
    assert "INTERP" not in headers.stdout
    cluster.run_plain("sh", "-c", '"$0" run test ! -e /proc/self/fd/0 <&-', tmp_path / "jitonce")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["python", "job.py"], "jitonce run python"),
        (["./job.sh", "--steps=3"], "jitonce run python"),
        (["clear"], "rm --all"),
        (["clean"], "rm --all"),
        (["stat"], "stats"),
    ],
)
def test_a_word_that_is_no_command_gets_the_command_that_was_meant(cluster, arguments, advice):
    assert advice in cluster.jitonce(*arguments, status=125).stderr


def test_help_shows_switches_without_a_value(cluster):
    for command in ([], ["run"], ["help", "rm"], ["doctor"], ["completion", "bash"]):
        text = cluster.jitonce(*command, "--help").stdout
        assert "--help  " in text
        assert "[=" not in text
