"""On a terminal of 80 columns, the first ten lines of `explain` have the main cause of a real job, and its remedy."""

import contextlib
import os
import pty
import shutil
import termios

import environments
import pytest
from harness import WORKLOADS


@pytest.fixture
def job(cluster):
    path = cluster.work / "job.py"
    shutil.copy(WORKLOADS / "numba/explained.py", path)
    return path


def line_of(job, text):
    return next(number for number, line in enumerate(job.read_text().splitlines(), 1) if text in line)


def edit(job, old, new):
    job.write_text(job.read_text().replace(old, new))


def on_terminal(cluster):
    """The first ten lines as one, and all the text."""
    reader, writer = pty.openpty()
    termios.tcsetwinsize(writer, (24, 80))
    cluster.wait_for_journals()
    process = cluster.start_plain(cluster.binary, "explain", stdout=writer, env={"COLUMNS": None})
    os.close(writer)
    shown = b""
    with contextlib.suppress(OSError), open(reader, "rb", buffering=0) as terminal:  # its end is an error
        while chunk := terminal.read(4096):
            shown += chunk
    process.wait()
    lines = shown.decode().splitlines()
    assert max(map(len, lines)) <= 80
    print(shown.decode())
    return " ".join(" ".join(lines[:10]).split()), shown.decode()


def test_edits_and_changed_values_are_blamed_on_their_roots(cluster, job, numba_python):
    cluster.run(numba_python, job, "fresh")
    start, text = on_terminal(cluster)
    assert "kernels compiled for the first time" in start
    assert "edit" not in text

    cluster.run(numba_python, job, "fresh")
    start, text = on_terminal(cluster)
    assert "1. closure `factor` changed from" in start
    assert f"(job.py:{line_of(job, 'x * factor')}), and so 1 caller compiled too" in start
    assert "pass it as an argument" in start
    assert "edit" not in text

    edit(job, "x + 1", "x + 2")
    cluster.run(numba_python, job)
    start, _ = on_terminal(cluster)
    assert f"1. an edit to `__main__.leaf` (job.py:{line_of(job, 'def leaf') - 1}), and so 3 callers" in start
    assert "nothing to do" in start
    assert " 2. " not in start

    edit(job, "LIMIT = 5", "LIMIT = 6")
    cluster.run(numba_python, job)
    where = f"`__main__.clip` (job.py:{line_of(job, 'doubled, LIMIT')})"
    assert f"1. global `LIMIT` changed from 5 to 6 in {where}" in on_terminal(cluster)[0]

    cluster.run(numba_python, job, "unstorable")
    start, _ = on_terminal(cluster)
    assert "1. `__main__.noisy`" in start
    assert f"(global `noise` at job.py:{line_of(job, '0 * noise()')}), and so 1 caller compiled too" in start
    assert "do that before the compile" in start

    cluster.run("--numba=marked", numba_python, job)
    start, _ = on_terminal(cluster)
    assert "functions lack `cache=True`" in start
    assert "use `--numba all`" in start


NAMESAKES = """if True:
    import sys, numba
    first = numba.njit(lambda x: x + 1)
    second = numba.njit(lambda x: x + 2)
    for name in sys.argv[1:]:
        globals()[name](1)
"""


def test_another_function_of_the_same_name_is_no_edit(cluster, numba_python):
    (cluster.work / "heat.py").write_text(NAMESAKES)
    (cluster.work / "waves.py").write_text(NAMESAKES.replace("+", "-"))
    runs = [["heat.py", "first"], ["heat.py", "second"], ["waves.py", "first"]]
    for arguments in [*runs, ["-c", NAMESAKES.replace("+", "*"), "first", "second"]]:
        cluster.run(numba_python, *arguments)
        start, text = on_terminal(cluster)
        assert "compiled for the first time" in start
        assert "edit" not in text

    edit(cluster.work / "heat.py", "x + 1", "x + 3")
    cluster.run(numba_python, "heat.py", "first")
    assert "1. an edit to" in on_terminal(cluster)[0]

    edit(cluster.work / "heat.py", "x + 3", "x + 3, fastmath=True")
    cluster.run(numba_python, "heat.py", "first")
    start, _ = on_terminal(cluster)
    assert "`fastmath`" in start
    assert "as an argument" not in start


@pytest.mark.long
def test_an_upgrade_and_another_cpu(cluster, job, numba_python):
    cluster.run(environments.python("numba-0.59"), job)
    cluster.run(numba_python, job)
    start, _ = on_terminal(cluster)
    assert "1. the version of numba changed from 0.59" in start
    assert "`jitonce warm --last`" in start
    assert " 2. " not in start

    environments.debian("qemu")
    cluster.run("qemu-x86_64", "-cpu", "Nehalem", numba_python, job)
    start, _ = on_terminal(cluster)
    assert "1. another CPU: nehalem, not" in start
    assert "`jitonce warm --last`" in start
    assert " 2. " not in start
