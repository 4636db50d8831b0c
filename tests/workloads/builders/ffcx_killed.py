"""An FFCx process is killed while it compiles a form; the next one needs the same form.

Run one after another, with one HOME:  python THIS die ; python THIS run
It uses the cache directory that DOLFINx would. Right: "run" prints "ok".
"""

import os
import pathlib
import signal
import sys

import basix.ufl
import ufl
from ffcx.codegeneration.jit import compile_forms

mesh = ufl.Mesh(basix.ufl.element("Lagrange", "interval", 1, shape=(1,)))
space = ufl.FunctionSpace(mesh, basix.ufl.element("Lagrange", "interval", 1))
form = ufl.TrialFunction(space) * ufl.TestFunction(space) * ufl.dx
if sys.argv[1] == "die":
    sys.addaudithook(
        lambda name, args: name == "subprocess.Popen" and "-c" in args[1] and os.kill(os.getpid(), signal.SIGKILL)
    )
forms, _, _ = compile_forms([form], cache_dir=pathlib.Path.home() / ".cache/fenics", timeout=5)
assert forms[0].rank == 2
print("ok")
