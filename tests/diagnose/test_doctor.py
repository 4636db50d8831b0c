"""`jitonce doctor`, and `jitonce doctor --pid`."""

import json
import os
import re
import signal
import subprocess
import sys

import environments
import pytest
from harness import wait_until

QUICK = {"JITONCE_HANG_AFTER": "200ms"}


def doctor(cluster, *arguments, **options):
    return json.loads(cluster.jitonce("doctor", "--json", *arguments, **options).stdout)


def test_a_healthy_set_up(cluster, numba_python):
    ask = "from importlib.metadata import version; print(version('numba'))"
    version = subprocess.check_output([numba_python, "-c", ask], text=True).strip()
    for module in ("json", "numba", "sitecustomize"):
        (cluster.work / f"{module}.py").write_text("raise SystemExit('imported from the working directory')")
    env = {"PATH": numba_python.parent, "PYTHONPATH": ":.", "OMPI_COMM_WORLD_RANK": 3}
    report = doctor(cluster, "--mode=rank0", env={**env, "JITONCE_NUMBA": "marked"})
    assert {"name": "numba", "version": version, "gets": "once", "note": "", "trial": "shared"} in report["runtimes"]
    assert (report["labels"]["launcher"], report["labels"]["rank"]) == ("openmpi", "3")
    assert report["store"]["writable"]
    assert report["scratch"]["mode"] == "0700"
    assert not cluster.store.exists()

    text = cluster.jitonce("doctor", env=env).stdout
    for fact in (str(cluster.store), report["store"]["filesystem"], report["flavour"], "no problems found"):
        assert fact in text
    assert re.search(rf"^numba +{version} +once +compiled, then loaded$", text, re.MULTILINE)
    folded = re.search(r"^not detected: (.*(?:\n  .*)*)", text, re.MULTILINE)[1].replace(",", " ").split()
    assert folded == [row["name"] for row in report["runtimes"] if not row["version"]]
    assert text.count("jax") == 1


def test_the_text_fits_the_terminal_and_keeps_paths_whole(cluster):
    store = "/dev/null/" + "long" * 25
    text = cluster.jitonce("doctor", "--store", store, env={"CUDA_CACHE_DIR": "/x"}, status=1).stdout
    assert store in text
    paragraphs = re.split(r"\n(?! {2}(?!fix))", text)
    without_long_paths = "\n".join(part for part in paragraphs if not re.search(r"\S{68}", part))
    assert "does not document" in " ".join(without_long_paths.split())
    assert max(map(len, without_long_paths.splitlines())) <= 80


def test_what_is_left_alone_and_why(cluster):
    env = {"JITONCE_RUNTIMES": "-cc"}
    alone = {row["name"]: row for row in doctor(cluster, env=env)["runtimes"] if row["gets"] == "left alone"}
    assert alone["firedrake"]["note"]
    assert (alone["cc"]["note"], alone["cc"]["trial"]) == ("by your settings", "")
    assert "cc: by your settings" in cluster.jitonce("doctor", env=env).stdout


@pytest.mark.parametrize(
    ("env", "status", "text"),
    [
        ({"CUDA_CACHE_DIR": "/x"}, 0, "does not document"),
        ({"PYCUDA_CACHE_DIR": "/x"}, 0, "is not used"),
        ({"NUMBA_CACHE_DIR": "/x"}, 0, "is not used"),
        ({"JITONCE_STOER": "/x"}, 0, "JITONCE_STORE"),
        ({"JITONCE_MODE": "readonly"}, 0, "does not exist"),
        ({"JITONCE_MODE": "fast"}, 1, "not a valid mode"),
        ({"JITONCE_RUNTIMES": "-nmba"}, 1, "not a runtime"),
        ({"JITONCE_STORE": "/dev/null/store"}, 1, "not a directory"),
        ({"JITONCE_LOCAL": "/dev/null/local"}, 1, "scratch directory"),
    ],
)
def test_risky_and_useless_settings(cluster, env, status, text):
    findings = doctor(cluster, env={**env, "PATH": ""}, status=status)["findings"]
    assert [finding for finding in findings if text in finding["text"] and finding["fix"]]


def test_a_store_that_anyone_can_write(cluster):
    cluster.store.mkdir()
    cluster.store.chmod(0o777)
    assert "chmod o-w" in " ".join(cluster.jitonce("doctor", env={"PATH": ""}, status=1).stdout.split())


def test_what_jitonce_itself_sets_is_no_finding(cluster):
    assert "is not used" not in cluster.run(cluster.binary, "doctor", env={"PYTHONPATH": "/a:/b"}).stdout


def first_hang(cluster, process):
    return wait_until(lambda: doctor(cluster, "--pid", process.pid, env=QUICK, status=None)["hangs"])[0]


def test_processes_that_jitonce_did_not_start(cluster, programs):
    for name, kind in (("atfork_join", "fork"), ("gomp_fork", "openmp")):
        process = cluster.start_plain(programs / name)
        assert first_hang(cluster, process)["kind"] == kind
        assert "remedy: " in cluster.jitonce("doctor", "--pid", process.pid, env=QUICK, status=1).stdout
        assert process.popen.poll() is None
        process.kill()
    idle = cluster.start_plain("sleep", 600)
    assert "no known deadlock" in cluster.jitonce("doctor", "--pid", idle.pid).stdout


@pytest.mark.parametrize(
    "name",
    [
        None,
        "numba-0.59",
        *(pytest.param(f"python-{version}", marks=pytest.mark.long) for version in ("3.10", "3.12", "3.13", "3.14")),
    ],
)
def test_the_stack_is_the_one_that_python_sees(cluster, name):
    program = cluster.work / "données 日本.py"
    program.write_text(
        "import faulthandler, multiprocessing, os, signal\n"
        "def naïve(pool):\n" + "\n" * 300 + "    yield pool.apply(\n        os._exit, [1])\n"
        "faulthandler.register(signal.SIGUSR1, all_threads=False)\n"
        "list(naïve(multiprocessing.get_context('fork').Pool(1)))\n"
    )
    process = cluster.start_plain(environments.python(name) if name else sys.executable, program)
    stack = first_hang(cluster, process)["python_stack"]
    process.popen.send_signal(signal.SIGUSR1)
    wait_until(lambda: "<module>\n" in process.stderr)
    ours = ['  File "{file}", line {line} in {function}'.format(**frame) for frame in stack]
    assert [line.encode("ascii", "backslashreplace").decode() for line in ours] == process.stderr.splitlines()[1:]


def test_a_process_of_another_user(ordinary):
    cluster, options = ordinary
    process = cluster.jitonce("doctor", "--pid", os.getpid() if options else 1, status=1, **options)
    assert "no right to read" in process.stderr
    assert process.stdout == ""


@pytest.mark.parametrize("arguments", [["--pid", 0], ["--pid", 1, "."], ["--fix"], ["/dev/null"]])
def test_bad_usage(cluster, arguments):
    assert len(cluster.jitonce("doctor", *arguments, status=125).warnings) == 1
