"""The setting `summary`: as the program ends, the agent has it print one line."""

from __future__ import annotations

import atexit
import os
import time

from . import environment, load

# Holds the pid of the run's first Python. Those that it starts, such as a pool's workers, inherit it and stay silent.
_OWNER = "JITONCE_INTERNAL_SUMMARY"

_began = time.monotonic()


def arrange() -> None:
    if os.environ.setdefault(_OWNER, str(os.getpid())) == str(os.getpid()):
        atexit.unregister(_ask)
        atexit.register(_ask, os.getpid())  # handlers run last first, so the program's own may still compile


def _ask(owner: int) -> None:
    if owner == os.getpid() and environment.get("JITONCE_SUMMARY") == "true":  # a fork inherits the handler
        with load("barrier").catching(Exception):  # the program's work is done, and must not end in our traceback
            load("client").call("summary", {"seconds": f"{time.monotonic() - _began:f}"})
