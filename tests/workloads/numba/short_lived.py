"""Makes kernels and drops them, as a worker does for days. Prints how many of their code objects are still alive."""

import gc
import weakref

from numba import njit

codes = []
for number in range(3):
    scope = {"njit": njit, "__name__": "task"}
    exec(f"inner = njit(lambda x: x + {number})\nouter = njit(lambda x: abs(inner(x)) * 2)", scope)
    assert scope["outer"](1) == 2 + 2 * number and scope["outer"](1.0) == 2 + 2 * number
    codes += [weakref.ref(scope[name].py_func.__code__) for name in ("inner", "outer")]
    scope.clear()  # Numba holds a kernel's globals for as long as the kernel lives
for _ in range(4):
    gc.collect()
print(sum(code() is not None for code in codes))
