"""The program cannot tell that `jitonce run` started it, and neither can what started that."""

import os
import shlex
import shutil
import signal
import subprocess
import sys

import pytest
from harness import FETCH, wait_until

PYTHON = [sys.executable, "-c"]
USE_AGENT = "from _jitonce import client; client.once(client.Key('t', 'k', {}), load=bytes, build=bytes, dump=bytes)\n"


def test_the_program_keeps_its_pid_and_exit_status(cluster):
    process = cluster.run(*PYTHON, USE_AGENT + "import os; print(os.getpid()); raise SystemExit(37)", status=37)
    assert (process.stdout, process.stderr) == (f"{process.pid}\n", "")


@pytest.mark.parametrize("name", ["SEGV", "TERM", "KILL", "PIPE"])
def test_the_program_keeps_its_death_signal(cluster, name):
    cluster.run("sh", "-c", f"kill -{name} $$", status=-signal.Signals[f"SIG{name}"])


def test_the_program_keeps_stdin_and_inherited_descriptors(cluster):
    (cluster.work / "input").write_text("typed")
    reading, writing = os.pipe()
    script = f"{USE_AGENT}import os, time; os.write({writing}, os.read(0, 99)); os.close({writing}); time.sleep(600)"
    with open(cluster.work / "input") as stdin:
        cluster.start(*PYTHON, script, stdin=stdin, pass_fds=[writing])
    os.close(writing)
    with open(reading) as pipe:
        assert pipe.read() == "typed"  # ends only if the agent has no copy


def test_the_program_inherits_what_it_would_have(cluster):
    prepare = "import os, signal as s, sys, resource as r; r.setrlimit(r.RLIMIT_NOFILE, (200, 900)); os.umask(0o27)\n"
    prepare += "s.signal(s.SIGTERM, s.SIG_IGN); s.pthread_sigmask(s.SIG_BLOCK, [s.SIGUSR1, s.SIGINT])\n"
    prepare += "os.execvp(sys.argv[1], sys.argv[1:])"
    for show in (
        ["grep", "-hE", "^(Sig(Ign|Blk|Pnd)|Umask|Cpus_allowed|Max open)", "/proc/self/status", "/proc/self/limits"],
        ["ls", "/proc/self/fd"],
        ["cat", "/proc/thread-self/children"],
    ):
        plain = cluster.run_plain(*PYTHON, prepare, *show, status=None)
        under_jitonce = cluster.run_plain(*PYTHON, prepare, cluster.binary, "run", *show, status=plain.status)
        assert under_jitonce.stdout == plain.stdout


def test_closed_standard_descriptors_stay_closed(cluster):
    script = """if True:
        import ctypes, os
        ctypes.CDLL(None).getenv(b"POCL_CACHE_DIR")  # so that the shim connects too
        is_open = [os.path.exists(f"/proc/self/fd/{number}") for number in range(3)]
        open("report", "w").write(repr(is_open))"""
    for closing, expected in [("<&- >&- 2>&-", [False] * 3), ("<>/dev/null >&-", [True, False, True])]:
        run = [cluster.binary, "run", "--runtimes=+pocl", *PYTHON, USE_AGENT + script]
        cluster.run_plain("sh", "-c", f'exec "$@" {closing}', "-", *run)
        assert (cluster.work / "report").read_text() == repr(expected)
    assert cluster.entry_files()


def test_a_pipe_ends_with_the_program_and_nothing_of_ours_outstays_it(cluster):
    keeper = cluster.start("sleep", 600)  # keeps the agent that the next program starts or shares
    line = shlex.join(map(str, [cluster.binary, "run", *FETCH, "k"]))
    cluster.run_plain("sh", "-c", f"{line} 2>&1 | cat")
    assert len(cluster.agents()) == 1
    keeper.kill()
    wait_until(lambda: not cluster.processes(), timeout=10)
    assert not list(cluster.local("a").glob("*/private/*"))


def test_an_agent_that_the_program_starts_holds_none_of_its_pipes(cluster):
    script = f'eval "$({cluster.binary} env)"; exec {shlex.join(PYTHON)} "$0"'
    program = f"{USE_AGENT}import os, time; os.close(1); os.close(2); time.sleep(600)"
    process = cluster.start_plain("sh", "-c", script, program, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert process.popen.stdout.read() == b""
    assert len(cluster.agents()) == 1


def test_the_agent_shares_nothing_with_the_rank_that_starts_it(cluster):
    rank = cluster.start_plain("taskset", "-c", min(os.sched_getaffinity(0)), cluster.binary, "run", "sleep", 600)
    [agent] = wait_until(cluster.agents)
    assert os.getsid(agent) != rank.pid
    assert os.sched_getaffinity(agent) >= os.sched_getaffinity(0)
    assert os.readlink(f"/proc/{agent}/cwd") == "/"
    assert [os.readlink(f"/proc/{agent}/fd/{number}") for number in range(3)] == [os.devnull] * 3
    os.kill(agent, signal.SIGTERM)  # its forks had every signal blocked
    wait_until(lambda: not cluster.agents())


def test_a_saved_environment_works_after_the_node_directory_has_gone(cluster):
    saved = dict(pair.split("=", 1) for pair in cluster.run("env", "-0").stdout.split("\0") if pair)
    cluster.run(*FETCH, "old")
    wait_until(lambda: not cluster.agents())
    shutil.rmtree(cluster.local("a"))
    assert cluster.run_plain(*FETCH, "old", "new", env=saved).stderr == ""
    cluster.run(*FETCH, "new", node="b")
    assert cluster.take_builds() == ["new", "old"]


def test_an_existing_sitecustomize_still_runs_once(cluster):
    (cluster.work / "sitecustomize.py").write_text("print('theirs')\nMARK = 1\n")
    script = USE_AGENT + "import sitecustomize; print(sitecustomize.MARK)"
    nested = cluster.run(cluster.binary, "run", *PYTHON, script, env={"PYTHONPATH": cluster.work})
    assert (nested.stdout, nested.stderr) == ("theirs\n1\n", "")


def test_start_up_imports_only_the_watcher(cluster):
    script = [*PYTHON, "import sys; print(*sys.modules)"]
    extra = set(cluster.run(*script).stdout.split()) - set(cluster.run_plain(*script).stdout.split())
    assert extra <= {"sitecustomize", "_jitonce", "__future__"}


def test_bypass_undoes_an_outer_run(cluster):
    def variables(process):
        return {line for line in process.stdout.split("\0") if not line.startswith("JITONCE_MODE=")}

    own = {"NUMBA_CACHE_DIR": "/their/cache", "PYTHONPATH": "/their/code"}
    inner = cluster.run(cluster.binary, "run", "--mode=bypass", "env", "-0", env=own)
    assert variables(inner) == variables(cluster.run_plain("env", "-0", env=own))
