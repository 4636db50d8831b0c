"""Prints a PyTensor function's value on the Numba back end, then the number of Numba's real compiles."""

import sys

import numpy as np
import pytensor
import pytensor.tensor as pt
from numba.core import event

x = pt.vector("x")
cost = pt.tanh(float(sys.argv[1]) * x + 1).sum()
with event.install_recorder("numba:run_pass") as passes:
    function = pytensor.function([x], [cost, pytensor.grad(cost, x)], mode="NUMBA")
    print([value.tolist() for value in function(np.linspace(-1, 1, 4))])
print(sum(e.is_end and e.data["name"].startswith("native_lowering") for _, e in passes.buffer))
