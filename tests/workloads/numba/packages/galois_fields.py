"""Arithmetic in three finite fields, whose ufuncs galois builds around globals that it rebinds."""

import galois
import probe  # noqa: F401
from show import show

results = []
for order, mode in ((2**8, "jit-lookup"), (3**5, "jit-lookup"), (31, "jit-calculate")):
    field = galois.GF(order, compile=mode)
    a, b = field.Random((4, 4), low=1, seed=1), field.Random((4, 4), low=1, seed=2)
    results += [a * b, a / b, a + b, a @ b, galois.Poly(a[0])(b)]
show(*results)
