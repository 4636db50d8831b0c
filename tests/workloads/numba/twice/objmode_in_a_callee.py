"""Step 2 edits a kernel whose loaded callee has an object-mode block, in code with no module of its own."""

import sys
import threading

from numba import njit, objmode

scope = {"objmode": objmode, "seen": [], "lock": threading.Lock()}
exec("def note(x):\n    with objmode():\n        seen.append((x, lock.locked()))", scope)
note, STEP = njit(scope["note"]), int(sys.argv[1])
for _ in range(2):  # the second is loaded from what the first stored
    njit(lambda: note(STEP + 0))()
assert scope["seen"] == [(STEP, False)] * 2, scope["seen"]
