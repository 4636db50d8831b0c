"""Rotates, wedges and inverts multivectors, whose Numba types hold lazily filled tables."""

import probe  # noqa: F401
from clifford.g3 import e1, e2, e3, e12
from show import show

rotor = (0.3 * e12).exp()
show((rotor * (e1 + 2 * e3) * ~rotor).value, ((e1 + e2) ^ e3).value, (1 + e1 * 2).inv().value)
