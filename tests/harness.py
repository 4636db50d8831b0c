"""Runs real processes under the real binary, on a store and nodes of their own."""

import contextlib
import fnmatch
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPOSITORY = Path(__file__).parent.parent
WORKLOADS = REPOSITORY / "tests" / "workloads"
FETCH = [sys.executable, WORKLOADS / "cluster/fetch.py"]

# Settings of the machine that runs the tests must not reach the programs under test.
_FOREIGN = ("JITONCE_", "NUMBA_", "POCL_", "SLURM_", "PYTHONPATH", "XDG_", "PYTEST_")
_JOURNAL_READERS = ("jobs", "stats", "explain", "report")


class Process:
    """A started program. Output goes to files, so that a full pipe never stalls it."""

    def __init__(self, command, **options):
        self._out, self._err = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
        options = {"stdin": subprocess.DEVNULL, "stdout": self._out, "stderr": self._err, **options}
        self.popen = subprocess.Popen([str(word) for word in command], start_new_session=True, **options)
        self.pid = self.popen.pid

    @property
    def stdout(self):
        return _read(self._out)

    @property
    def stderr(self):
        return _read(self._err)

    @property
    def warnings(self):
        return [line for line in self.stderr.splitlines() if line.startswith("jitonce:")]

    def ask(self, *names):
        """Send names to a workloads/cluster/fetch.py that was started with stdin=PIPE."""
        self.popen.stdin.write(f"{' '.join(names)}\n".encode())
        self.popen.stdin.flush()

    def wait_for_answer(self, *names):
        wait_until(lambda: self.stdout.endswith(f"{' '.join(names)}\n") or self.popen.poll() is not None, timeout=300)
        assert self.popen.poll() is None, self.stderr

    def wait(self, status=0, timeout=300):
        """Wait for the end and assert the exit status, unless that is None."""
        self.status = self.popen.wait(timeout)
        assert status in (None, self.status), f"{self.popen.args} exited {self.status}:\n{self.stderr[-4000:]}"
        return self

    def kill(self):
        if self.popen.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.popen.wait()


class Cluster:
    """One store, one home and any number of nodes. A node is a value of JITONCE_LOCAL."""

    def __init__(self, binary, root):
        self.binary, self.root = binary, root
        self.store, self.home, self.work = root / "store", root / "home", root / "work"
        self.home.mkdir()
        self.work.mkdir()
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(_FOREIGN)}
        self.env.update(HOME=self.home, JITONCE_STORE=self.store, WORKDIR=self.work, PYTHONDONTWRITEBYTECODE=1)
        self._processes = []

    def local(self, node):
        return self.root / f"node-{node}"

    def start_plain(self, *command, node="a", env=None, **options):
        """Start a command without `jitonce run`. A value of None in env unsets the variable."""
        merged = {**self.env, "JITONCE_LOCAL": self.local(node), **(env or {})}
        variables = {name: str(value) for name, value in merged.items() if value is not None}
        process = Process(command, **{"env": variables, "cwd": self.work, **options})
        self._processes.append(process)
        return process

    def start(self, *command, **options):
        """Start `jitonce run COMMAND`; the command may begin with flags."""
        return self.start_plain(self.binary, "run", *command, **options)

    def run(self, *command, status=0, **options):
        return self.start(*command, **options).wait(status)

    def run_plain(self, *command, status=0, **options):
        return self.start_plain(*command, **options).wait(status)

    def jitonce(self, *arguments, **options):
        """Run another subcommand, such as `stats`."""
        if arguments[0] in _JOURNAL_READERS or {"--last", "--job"} & set(arguments):
            self.wait_for_journals()
        return self.run_plain(self.binary, *arguments, **options)

    def together(self, commands, nodes="ab", **options):
        """Run the commands at once, dealt round the nodes, and assert that all succeed."""
        started = [self.start(*command, node=nodes[i % len(nodes)], **options) for i, command in enumerate(commands)]
        return [process.wait() for process in started]

    def take_numba_compiles(self):
        """The compiles that Numba's own events reported to workloads/numba/probe.py since the last call."""
        lines = []
        for log in self.work.glob("compiles.*"):
            lines += log.read_text().splitlines()
            log.unlink()
        return sorted(lines)

    def entry_files(self):
        """Without Numba's helpers, whose number depends on its release."""
        paths = sorted(self.store.glob("v1/objects/*/*.entry"))
        return [path for path in paths if b"numba-helper" not in _head(path)]

    def take_builds(self):
        """The kernels that workloads/cluster/fetch.py has built since the last call."""
        log = self.work / "built"
        names = log.read_text().split() if log.exists() else []
        log.unlink(missing_ok=True)
        return sorted(names)

    def events(self):
        """The events in the store's journals, without those about Numba's helpers."""
        self.wait_for_journals()
        lines = [line for path in self.store.glob("v1/journal/*") for line in path.read_text().splitlines()]
        return [event for event in map(json.loads, lines) if event.get("runtime") != "numba-helper"]

    def wait_for_journals(self):
        """An agent writes its journal in the background, so that is only sure to be whole once the agent has exited.

        An agent stays for as long as a program runs. A test that reads the journal before then must poll.
        """
        wait_until(lambda: not self.agents() or set(self._descendants()) - set(self.agents()))

    def agents(self):
        """The pids of the agents that this cluster's programs started."""
        return _pids("cmdline", b"\0agent\0" + bytes(self.local("a").parent) + b"/")

    def processes(self):
        """The pids of this cluster's programs, their descendants and their agents."""
        return self._descendants() + self.agents()

    def close(self):
        for process in self._processes:
            process.kill()
        for pid in self._descendants():  # a launcher gives its ranks process groups of their own
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def _descendants(self):
        return _pids("environ", b"WORKDIR=" + bytes(self.work) + b"\0")


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(0.02)
    return result


def size_of(top):
    """The bytes in all the files under a directory, which agents may be changing meanwhile."""
    total = 0
    for directory, _, names in os.walk(top):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                total += os.lstat(os.path.join(directory, name)).st_size
    return total


def files_under(top, pattern):
    """Unlike Path.rglob, it bears with the directories that agents remove meanwhile."""
    return [Path(directory, name) for directory, _, names in os.walk(top) for name in fnmatch.filter(names, pattern)]


def _pids(file, text):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if text in (process / file).read_bytes():
                found.append(int(process.name))
    return found


def _read(file):
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode(errors="replace")


def _head(path):
    """Empty if the file has gone meanwhile, as an entry does when it is packed."""
    with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
        return file.read(256)
    return b""
