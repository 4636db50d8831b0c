"""Keeps a process out of a scratch directory that is another user's.

A launcher may copy the environment to a node where `jitonce run` never ran. Variables such as TRITON_CACHE_DIR then
name directories that nobody has checked, and runtimes load code from them.
"""

from __future__ import annotations

import os

from . import client, environment

_RUN = "JITONCE_INTERNAL_PRIVATE"


def leave(scratch: str) -> None:
    """Point each variable that leads into `scratch` at a directory from the agent. Without an agent, unset it."""
    for name, value in list(os.environ.items()):
        if value.startswith(scratch + os.sep) and os.pathsep not in value and not _names_an_asset(value, scratch):
            given = client.call("directory", {"scope": "run", "name": name.lower()}).get("path")
            if given is None:
                del os.environ[name]
            else:
                os.environ[name] = os.path.dirname(given) if name == _RUN else given
    if _RUN in os.environ:
        environment[_RUN] = os.environ[_RUN]


def _names_an_asset(value: str, scratch: str) -> bool:
    """The hooks and libraries in scratch are safe, since no other user can guess their names."""
    return value.startswith(os.path.join(scratch, "jitonce-"))
