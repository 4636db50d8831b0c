"""What the runtimes that write C and run a compiler have in common.

Each gets a build directory that no other process uses, so it meets no race, no lock and no half-written file. While it
builds there, the compilers that it starts run behind `jitonce cc`, which does the sharing. Neither PATH nor CC changes,
so a `pip install` or a `make` that the program runs is not touched.
"""

from __future__ import annotations

import atexit
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import barrier, client, environment
from .barrier import Call, catching, wraps

TITLE = "the compilers that runtimes start"

_BASE = "JITONCE_INTERNAL_BASE"
_IMPORTS = "JITONCE_INTERNAL_IMPORTS"
# The names that IsCompilerName accepts, in internal/runtimes/cc.
_COMPILER = re.compile(r"(.*-)?(gcc|g\+\+|cc|c\+\+|clang|clang\+\+|mpicc|mpicxx|mpic\+\+)[-.\d]*")


class _Build(NamedTuple):
    base: str
    runs_setup: bool


_directories: dict[str, str] = {}  # by runtime
_unshared: list[str] = []  # those that no forked process can be using
_whole_process: _Build | None = None
_watching = False


def directory(runtime: str) -> str:
    """This process's own directory for a runtime. It is empty if the runtime is to be left alone."""
    if not client.handles(runtime):
        return ""
    if not os.path.isdir(_directories.get(runtime, "")):  # a cleaner may have removed it
        path = client.call("directory", {"scope": "process", "name": runtime}).get("path")
        _directories[runtime] = os.path.realpath(path) if path else ""
        _unshared.append(_directories[runtime])
    return _directories[runtime]


def can_share(compiler: Sequence[str]) -> bool:
    """Whether `jitonce cc` can serve a compiler's command.

    If not, an empty directory would cost a compile in every run. On a node with no compiler it would fail a job that
    the runtime's own cache could have served.
    """
    words = _without_cache(compiler)
    return bool(words and _is_compiler(words[0]) and shutil.which(words[0]) and client.handles("cc"))


def can_share_extensions(compiler: Sequence[str]) -> bool:
    """The same for modules of Python. Compute nodes often have a compiler but not Python's headers."""
    import sysconfig

    directories = (sysconfig.get_config_var("INCLUDEPY"), sysconfig.get_path("include"))
    return can_share(compiler) and any(os.path.exists(f"{directory}/Python.h") for directory in directories)


def setuptools_compiler() -> list[str]:
    import sysconfig

    return (os.environ.get("CC") or sysconfig.get_config_var("CC") or "").split()


def enter(call: Call, base: str, *, runs_setup: bool = False) -> None:
    """Until a hooked call ends, put `jitonce cc` before its compilers, and keep the path `base` out of their keys.

    With `runs_setup`, the compilers are started by a setup.py that the call runs.
    """
    _watch_processes()
    call.state = _Build(base, runs_setup)


def current() -> str:
    """The base directory of the build that this thread is in; empty outside one."""
    build = _current()
    return build.base if build else ""


def install(_setuptools: object) -> None:
    """Only a setup.py that a build runs is told to install this hook. All that its process does is that build."""
    global _whole_process
    _watch_processes()
    _whole_process = _Build(environment[_BASE].partition(os.pathsep)[0], runs_setup=False)


def publish(built: str, usual: str) -> bool:
    """Copy a file to where the runtime would have put it, for those who look there. Return whether that changed it.

    Nobody sees half of it. An equal file is not replaced, since that breaks a library that another node has mapped.
    The build does not need the copy, so it is no error if the place cannot be written.
    """
    draft = f"{usual}.{os.urandom(8).hex()}.tmp"
    changed = False
    with catching(OSError):
        content = _read(built)
        if content is not None and content != _read(usual):
            os.makedirs(os.path.dirname(usual), exist_ok=True)
            mode = 0o777 if os.access(built, os.X_OK) else 0o666
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                file.write(content)
            with catching(OSError) as taken:  # of peers that publish together, only the first makes a link
                os.link(draft, usual)
            if taken.error is not None and content != _read(usual):
                os.replace(draft, usual)
            changed = True
    with catching(OSError):
        os.remove(draft)
    return changed


def is_published(built: str, usual: str) -> bool:
    return _read(built) == _read(usual)


def _read(path: str) -> bytes | None:
    with catching(OSError), open(path, "rb") as file:
        return file.read()
    return None


def _current() -> _Build | None:
    return next((call.state for call in barrier.calls() if isinstance(call.state, _Build)), _whole_process)


def _is_compiler(word: str) -> bool:
    return _COMPILER.fullmatch(os.path.basename(word)) is not None


def _without_cache(command: Sequence[str]) -> list[str]:
    """A compiler cache that the user put in front would miss in every new directory, so ours takes its place."""
    names = [os.path.basename(word) for word in command[:2]]
    return list(command[2 if names == ["jitonce", "cc"] else 1 if names[:1] in (["ccache"], ["sccache"]) else 0 :])


def _watch_processes() -> None:
    global _watching
    if not _watching:
        _watching = True
        wraps("building", subprocess.Popen, "__init__")(_start_process)


def _start_process(call: Call, /, *args: Any, **options: Any) -> Any:
    build = _current()
    if build is None or len(args) != 2:
        return call(*args, **options)
    process, command = args
    variables = dict(os.environ if options.get("env") is None else options["env"])
    # The program may have cleared its variables, and `jitonce cc` must reach the same agent and store.
    variables.update({name: value for name, value in environment.items() if name.startswith("JITONCE_")})
    variables[_BASE] = build.base
    if build.runs_setup:
        variables[_IMPORTS] += ",setuptools=building"
    if isinstance(command, (list, tuple)) and not options.get("shell") and not options.get("executable"):
        words = _without_cache([os.fsdecode(word) for word in command])
        binary = environment["JITONCE_INTERNAL_BINARY"]
        # A question such as --version has no output to share.
        if "-o" in words and _is_compiler(words[0]) and os.access(binary, os.X_OK):
            command = [binary, "cc", *words]
    return call(process, command, **{**options, "env": variables})


class _Remover:
    """Removes the directories at exit. They would otherwise last as long as the run, which may go on for days.

    The program's earlier exit handlers run after ours, and may still need the files: one pickles an operator, another
    waits for children. Python lets go of the handlers only once all have run, so the removal waits for that.
    """

    exiting = False  # Python also lets go of them in some forks

    def note_exit(self) -> None:
        self.exiting = True

    def __del__(self) -> None:
        if self.exiting:
            for path in filter(None, _unshared):
                shutil.rmtree(path, ignore_errors=True)


def _forget_parent() -> None:
    _directories.clear()
    _unshared.clear()


atexit.register(_Remover().note_exit)
os.register_at_fork(after_in_parent=_unshared.clear, after_in_child=_forget_parent)
