import contract
import jax
import numpy as np
from jax._src import compiler

xla_compile = compiler.backend_compile_and_load


def watched_compile(backend, module, *rest):
    if "jit_kernel" in str(module):
        contract.compiling("kernel")
    return xla_compile(backend, module, *rest)


@jax.jit
def nonsense(x):
    return jax.ffi.ffi_call("nonsense", x)(x)


@jax.jit
def kernel(x):
    return jax.numpy.tanh(3 * x + 1)


compiler.backend_compile_and_load = watched_compile
x = np.linspace(-1, 1, 5, dtype=np.float32)
contract.main(broken=lambda: nonsense(x), error=jax.errors.JaxRuntimeError, working=lambda: kernel(x).tolist())
