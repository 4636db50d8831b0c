"""Gives each Python process a directory of its own in the variables that the `builders` setting names."""

from __future__ import annotations

import os

from . import environment

_BASE = "JITONCE_INTERNAL_BASE"


def take() -> None:
    run = environment.get("JITONCE_INTERNAL_PRIVATE", "")
    taken = []
    for variable in environment.get("JITONCE_INTERNAL_DIRECTORIES", "").split(","):
        inherited = os.environ.get(variable, "")
        if run and inherited.startswith(run + os.sep):  # otherwise the program has chosen another
            tool = os.path.relpath(inherited, run).partition(os.sep)[0]
            path = os.path.join(run, tool, f"process-{os.urandom(8).hex()}")
            try:
                os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
                os.mkdir(path, 0o700)
            except OSError as error:
                if error.errno is None:  # a signal handler's time-out, not a system call's
                    raise
                path = inherited
            os.environ[variable] = path
            taken.append(path)
    if taken:
        os.environ[_BASE] = os.pathsep.join(taken)


os.register_at_fork(after_in_child=take)
