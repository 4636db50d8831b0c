"""Counts by Numba's own events the functions that it compiles, and writes the counts to WORKDIR/counted.json.

A kernel is a function that Python can call. The rest are helpers: the implementations of overloads, and the functions
of Numba's own library that it compiles for a caller.
"""

import atexit
import json
import os
from collections import Counter
from pathlib import Path
from traceback import walk_stack

from numba.core import event
from numba.core.dispatcher import LiftedLoop, LiftedWith

counts = Counter(kernels=0, helpers=0)
under_way = []


class Compiles(event.Listener):
    def on_start(self, started):
        under_way.append(started.data["dispatcher"])

    def on_end(self, ended):
        dispatcher = under_way.pop()
        # These programs run to their end, so a failure was an attempt. Numba's own `is_failed` has it the wrong way.
        if ended._exc_details and ended._exc_details[0]:
            return
        if isinstance(dispatcher, LiftedWith):  # a block in object mode is a part of its function
            return
        if isinstance(dispatcher, LiftedLoop):  # but a loop is compiled when it first runs
            counts["kernels"] += 1
            return
        function = dispatcher.py_func
        is_numbas = function.__globals__.get("__name__", "").startswith("numba.")
        is_helper = dispatcher.targetoptions.get("no_cpython_wrapper") or (is_numbas and under_way)
        counts["helpers" if is_helper else "kernels"] += 1


class Pipelines(event.Listener):
    """A ufunc's kernel, a cfunc and a stencil have no "numba:compile", so they are told by their passes."""

    def on_start(self, started):
        if started.data["name"].startswith("native_lowering [__numba_stencil") and not under_way:
            counts["kernels"] += 1
        if started.data["name"].startswith("translate_bytecode"):
            stack = [f"{Path(frame.f_code.co_filename).stem}.{frame.f_code.co_name}" for frame, _ in walk_stack(None)]
            askers = stack[stack.index("compiler.compile_extra") :][:6] if "compiler.compile_extra" in stack else []
            counts["kernels"] += "ufuncbuilder._compile_core" in askers or "ccallback._compile_uncached" in askers

    def on_end(self, ended):
        pass


event.register("numba:run_pass", Pipelines())
event.register("numba:compile", Compiles())
atexit.register(lambda: Path(os.environ["WORKDIR"], "counted.json").write_text(json.dumps(counts)))
