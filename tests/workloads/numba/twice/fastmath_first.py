"""Numba keeps a helper as its first user compiled it. In step 2 that user is loaded, and the second user is new."""

import sys

import numpy as np
from numba import njit

STEP = int(sys.argv[1])
njit(fastmath=True)(lambda a, b: a / b)(1j, 2j)
later = njit(lambda a, b: (a / b, STEP))
later(1j, complex(np.pi, 1))
assert "fdiv fast" in later.inspect_llvm(later.signatures[0]) or "fmul fast" in later.inspect_llvm(later.signatures[0])
