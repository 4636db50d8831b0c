"""Warm up through the top-level kernel, then use or freeze a callee's signatures. Nothing is edited."""

from numba import njit

inner = njit(lambda x: x + 1)
njit(lambda x: inner(x))(1.0)
inner.disable_compile()
assert inner.inspect_llvm(inner.signatures[0])
