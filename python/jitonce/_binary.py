"""Finds and runs the jitonce command, which holds the logic behind this package."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Mapping
from typing import Any

VARIABLE = "JITONCE_INTERNAL_BINARY"

_BAD_USAGE = 125
_PREFIX = "jitonce: "
_HERE = os.path.dirname(os.path.abspath(__file__))

_said: set[str] = set()


def ask(environment: Mapping[str, str], command: str, *flags: str) -> Any:
    """Run a command for its JSON. Bad usage is a ValueError, and its warnings are passed on."""
    done = subprocess.run(
        [_find(), command, "--json", *flags],
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        close_fds=False,  # allows posix_spawn: a fork upsets MPI, and deadlocks some thread pools
    )
    messages = [text.strip() for text in f"\n{done.stderr.decode(errors='replace')}".split(f"\n{_PREFIX}")]
    messages = [text for text in messages if text]
    if done.returncode != 0 or not done.stdout:
        cause = messages[-1] if messages else f"`jitonce {command}` ended with status {done.returncode}"
        # A program that ignores SIGCHLD sees every status as 0.
        raise (ValueError if done.returncode in (0, _BAD_USAGE) else RuntimeError)(cause)
    for text in messages:
        say_once(text)
    return json.loads(done.stdout)


def say_once(text: str) -> None:
    if text not in _said and sys.stderr is not None:
        _said.add(text)
        sys.stderr.write(f"{_PREFIX}{text}\n")


def _find() -> str:
    candidates = (
        os.environ.get(VARIABLE),  # the one whose hooks this process has
        f"{_HERE}/../../../../bin/jitonce",  # a prefix, a virtual environment or pip's --user
        f"{_HERE}/../bin/jitonce",  # pip's --target
        f"{sysconfig.get_path('scripts')}/jitonce",
        "jitonce",
    )
    for candidate in candidates:
        if candidate and (path := shutil.which(os.path.normpath(candidate))):
            return os.path.abspath(path)
    raise RuntimeError("the jitonce command is neither beside this package nor on PATH; install jitonce again")
