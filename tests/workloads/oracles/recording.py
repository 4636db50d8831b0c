"""What both runners share: a file of results, Numba's own evidence of compiles, and recovery from a crash."""

import json
import os
import signal
import time
import traceback

from numba.core import event
from numba.core.registry import cpu_target

SECONDS_PER_CASE = 120  # after which a case counts as a crash

_lowered = []


class _Listener(event.Listener):
    def on_start(self, e):
        pass

    def on_end(self, e):
        if e._exc_details is not None:  # the pass raised; Numba has `is_failed` the wrong way round
            return
        # The event "numba:compile" leaves out ufuncs and cfuncs, but every kind of kernel passes through lowering.
        if e.data["name"].startswith(("native_lowering", "native_parfor_lowering")):
            _lowered.append(f"{e.data['module']}.{e.data['qualname']}")
        elif e.data["name"].startswith("object_mode_back_end"):
            _lowered.append(f"{e.data['module']}.{e.data['qualname']} in object mode")


event.register("numba:run_pass", _Listener())


class Results:
    """A file with a line of JSON for each case that has ended."""

    def __init__(self, path):
        self._path = os.path.abspath(path)
        self._since = 0

    def add(self, name, outcome, detail=""):
        """Also records the functions that were lowered since the last case, but for Numba's own helpers."""
        own = [found for found in _lowered if found.startswith("numba.tests.") or not found.startswith("numba.")]
        _lowered.clear()
        seconds, self._since = round(time.process_time() - self._since, 3), time.process_time()
        line = {"name": name, "outcome": outcome, "detail": detail[-3000:], "lowered": own, "seconds": seconds}
        with open(self._path, "a") as file:
            file.write(json.dumps(line) + "\n")
        signal.alarm(SECONDS_PER_CASE)

    def start_clock(self):
        self._since = time.process_time()
        signal.alarm(SECONDS_PER_CASE)

    def missing(self, names):
        with open(self._path, "a+") as file:
            file.seek(0)
            ended = {json.loads(line)["name"] for line in file}
        return [name for name in names if name not in ended]


def run_surviving_crashes(run, names, results):
    """Call run(names) in a child. If that dies, record a crash for the case that it was at, and start on the rest."""
    cpu_target.target_context.refresh()  # imports the rest of Numba, so that each child need not
    while names:
        if not (pid := os.fork()):
            try:
                results.start_clock()
                run(names)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        if names := results.missing(names):
            results.add(names.pop(0), "crash", f"the process ended with status {status}")
            signal.alarm(0)
