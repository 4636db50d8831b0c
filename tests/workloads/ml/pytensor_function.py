"""Prints a PyTensor function's value on the Numba back end, then the number of Numba's real compiles."""

import sys

import numpy as np
import pytensor
import pytensor.tensor as pt
from numba.core import event

x = pt.vector("x")
outputs = [pt.tanh(3 * x + 1)]
if sys.argv[1:] == ["large"]:
    steps = pytensor.scan(lambda y: pt.sin(y) + x, outputs_info=x, n_steps=3, return_updates=False)
    cost = pt.linalg.solve(pt.outer(x, x) + pt.eye(4), steps[-1]).sum()
    outputs += [cost, pytensor.grad(cost, x)]
with event.install_recorder("numba:run_pass") as passes:
    function = pytensor.function([x], outputs, mode="NUMBA")
    print([value.tolist() for value in function(np.linspace(-1, 1, 4))])
print(sum(e.is_end and e.data["name"].startswith("native_lowering") for _, e in passes.buffer))
