"""A Devito process is killed while it compiles; the next one needs the same operator.

Run one after another, with one TMPDIR:  python THIS die ; timeout 60 python THIS run
"die" sends itself SIGKILL as it starts the compiler on the operator. Right: "run" prints "ok".
"""

import os
import signal
import sys

from devito import Eq, Function, Grid, Operator


def on_event(name, args):
    if name == "subprocess.Popen" and "-shared" in args[1] and "-o" in args[1]:
        os.kill(os.getpid(), signal.SIGKILL)


field = Function(name="field", grid=Grid(shape=(4, 4)))
operator = Operator(Eq(field, field + 2))
if sys.argv[1] == "die":
    sys.addaudithook(on_event)
print("compiling", flush=True)
operator.apply()
assert field.data.sum() == 32
print("ok")
