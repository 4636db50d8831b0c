"""In step 1 a compile fails after Numba has kept a helper, whose global then changes. Step 2 has no such past."""

import sys

from numba import njit
from numba.core.errors import TypingError
from numba.extending import register_jitable

step = int(sys.argv[1])
VALUE = 1
helper = register_jitable(lambda: VALUE)
if step == 1:
    try:
        njit(lambda: helper().no_such_attribute)()
    except TypingError:
        pass
VALUE = 2
assert njit(lambda: helper())() == step
