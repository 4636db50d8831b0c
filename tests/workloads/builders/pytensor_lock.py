"""Independent PyTensor jobs on the C back end queue on one lock for the whole compile directory.

Start three together, with one HOME:  python THIS 1  and  python THIS 2  and  python THIS 3
The lock's time-out is cut from 120 s to 2 s to stand for many more jobs. Right: all print "ok".
"""

import os
import sys

os.environ["PYTENSOR_FLAGS"] = "linker=cvm,compile__timeout=2,blas__ldflags="
import numpy as np
import pytensor
import pytensor.tensor as pt

job = int(sys.argv[1])
x = pt.dvector()
f = pytensor.function([x], pt.exp(x * job).sum() + job)
assert f(np.zeros(3)) == 3 + job
print("ok")
