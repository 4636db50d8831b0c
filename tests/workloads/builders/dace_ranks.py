"""Ranks compile a DaCe program of one name, each with its own constant, in one build folder.

Needs cmake on PATH, and for DaCe 1.0 networkx before 3.5.
Start together in one directory:  python THIS 1  and  python THIS 2  and  python THIS 3
Right: all print "ok".
"""

import sys

import dace
import numpy as np

RANK = int(sys.argv[1])


@dace.program
def stamp(out: dace.float64[4]):
    out[:] = RANK


result = np.zeros(4)
stamp(result)
assert result[0] == RANK, f"rank {RANK} ran the code of rank {result[0]:.0f}"
print("ok")
