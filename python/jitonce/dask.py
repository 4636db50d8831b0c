"""Shares compiles between the workers of a Dask cluster."""

from __future__ import annotations

import uuid
from typing import Any

from distributed import WorkerPlugin
from distributed.core import Status

from . import _binary, _late, _switch

__all__ = ["Plugin"]

_made_here: set[str] = set()


class Plugin(WorkerPlugin):
    """`client.register_plugin(Plugin(...))` enables jitonce on every worker, present, future or restarted.

    It takes the keywords of `jitonce.enable()`, and calls that here too: the client must mark the kernels
    that it pickles, and the scheduler compiles some as it unpickles them.
    Workers also get the keywords of earlier `enable()` calls.
    """

    name = "jitonce"

    def __init__(self, **settings: Any) -> None:
        _late.has_dask_plugin = True
        _switch.enable(**settings)
        self._settings: dict[str, Any] = dict(_switch.chosen)
        self._session = _switch.session()
        self._id = uuid.uuid4().hex
        _made_here.add(self._id)

    def setup(self, worker: Any) -> None:
        if self._id in _made_here:  # the worker is a thread of the client
            return
        try:
            _switch.join(self._session, self._settings)
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            # Raising would keep a new worker from starting.
            message = f"worker {worker.name} compiles without the cache: {error}"
            _binary.say_once(message)
            worker.log_event("warn", {"message": f"jitonce: {message}"})

    def teardown(self, worker: Any) -> None:
        if self._id not in _made_here and worker.status in (Status.running, Status.paused):
            _switch.disable()
