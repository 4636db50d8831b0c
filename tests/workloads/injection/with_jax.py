"""There is no warm_up: XLA starts threads at its first use, and a fork would lose them."""

import jax
import numpy as np
from jax._src import compiler

compiles = []
xla_compile = compiler.backend_compile_and_load


def watched_compile(*args):
    compiles.append("kernel")
    return xla_compile(*args)


def kernel(n):
    assert int(jax.jit(lambda x: jax.lax.add(x, np.int32(n)))(np.int32(1))) == 1 + n


def other(n):
    with jax.core.eval_context():
        assert int(jax.jit(lambda x: jax.lax.mul(x, np.int32(n)))(np.int32(1000))) == 1000 * n


compiler.backend_compile_and_load = watched_compile
SCENARIOS = [kernel]
