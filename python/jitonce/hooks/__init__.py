"""The code that jitonce runs inside a Python program.

`start` watches for the import of each runtime, and importing.py then installs that runtime's hooks. A hook wraps one of
the runtime's functions behind barrier.py, and asks the agent for kernels through the client package.

The binary installs this package as `_jitonce`, so its modules use relative imports alone. This file runs in every
interpreter, so it imports nothing that start-up has not already loaded.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# The variables as they were at start(): a program may clear its own before its first compile.
environment: dict[str, str] = {}

# For each module that has yet to be imported, the hooks to install once it has run.
_pending: dict[str, list[str]] = {}
_known: set[str] = set()
_warned: set[str] = set()


def start() -> None:
    """Hook the runtimes that the environment names. Call it again after a setting changes."""
    environment.clear()
    environment.update(os.environ)
    client = sys.modules.get(f"{__name__}.client")
    if client is not None:
        client.reset()
    _check_scratch()
    if environment.get("JITONCE_INTERNAL_DIRECTORIES"):
        load("own_directories").take()
    if environment.get("JITONCE_SUMMARY") == "true" and environment.get("JITONCE_INTERNAL_BINARY"):
        load("summary").arrange()
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    for pair in environment.get("JITONCE_INTERNAL_IMPORTS", "").split(","):
        if pair and pair not in _known:
            _known.add(pair)
            trigger, _, hook = pair.partition("=")
            _pending.setdefault(trigger, []).append(hook)
    for trigger in [name for name in _pending if name in sys.modules]:
        load("importing").install(trigger)


def say(text: str) -> None:
    """Write a line to the real stderr, in one piece so that ranks do not interleave."""
    if sys.__stderr__ is None:  # the process began without descriptor 2, so that number may now be a data file's
        return
    try:  # noqa: SIM105 - contextlib is slow to import
        os.write(2, f"jitonce: {text}\n".encode(errors="backslashreplace"))
    except OSError:
        pass


def warn_once(cause: str, text: str) -> None:
    if cause not in _warned:
        _warned.add(cause)
        say(text)


def load(name: str) -> Any:
    """Import a module of this package. Its folder is ours, so bytecode is kept even where the user's is not."""
    setting, sys.dont_write_bytecode = sys.dont_write_bytecode, False
    try:
        return __import__(f"{__name__}.{name}", fromlist=["*"])
    finally:
        sys.dont_write_bytecode = setting


def _check_scratch() -> None:
    """The environment may have been copied from another node, where alone its scratch directory was checked."""
    scratch = os.path.dirname(os.path.dirname(environment.get("JITONCE_INTERNAL_PRIVATE", "")))
    if not scratch:
        return
    try:
        if not os.path.lexists(scratch):  # Take the name before another user does.
            os.makedirs(scratch, 0o700, exist_ok=True)
            os.chmod(scratch, 0o700)
        found = os.lstat(scratch)
        # A group with its owner's number has no other member. A link has every bit set, so it is refused too.
        if found.st_uid == os.geteuid() and not found.st_mode & (0o002 if found.st_gid == found.st_uid else 0o022):
            return
    except OSError as error:
        if error.errno is None:  # a signal handler's time-out, not a system call's
            raise
    load("scratch").leave(scratch)


def _keep_numba_apart() -> None:
    """Without the hooks, the run's processes would share one directory for Numba's own cache, and race in it."""
    run = environment.get("JITONCE_INTERNAL_PRIVATE")
    if run and os.environ.get("NUMBA_CACHE_DIR", "").startswith(run + os.sep):
        os.environ["NUMBA_CACHE_DIR"] = os.path.join(run, f"numba-process-{os.getpid()}")


class _Finder:
    """Python asks this first about every import."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _pending:
            return None
        try:
            importing = load("importing")
        except (EOFError, ImportError, OSError, SyntaxError, ValueError) as error:  # our files are gone or damaged
            if isinstance(error, OSError) and error.errno is None:  # a signal handler's time-out, not a system call's
                raise
            warn_once("hooks", f"the Python hooks did not load ({error!r}); compiling privately")
            _pending.clear()
            _keep_numba_apart()
            return None
        spec: ModuleSpec | None = importing.find_spec(cls, name, path, target)
        return spec
