"""One of two processes that compile and run a sum over both. usage: PORT RANK [late]

It prints "loaded", or "compiled" with the options that XLA was given. JAX's real CPU client does the work, but tells
the cache that it is a GPU. With `late`, the process gets to the computation only once the other is compiling it.
"""

import functools
import sys

import jax
import numpy as np
from jax._src import compiler, distributed
from jax._src.lib import xla_client

port, rank = map(int, sys.argv[1:3])
outcome = ["loaded"]
compile_name = "backend_compile_and_load" if hasattr(compiler, "backend_compile_and_load") else "backend_compile"
xla_compile, compile_and_write = getattr(compiler, compile_name), compiler._compile_and_write_cache


class AsGPU:
    platform = "gpu"

    def __init__(self, backend):
        self.real = backend

    def __getattr__(self, name):
        return getattr(self.real, name)


def watched_compile(backend, *args):
    outcome[:] = ["compiled", *(name for name, _ in args[-2].env_option_overrides)]
    distributed.global_state.client.key_value_set(f"compiling/{rank}", "yes")
    return xla_compile(getattr(backend, "real", backend), *args)


setattr(compiler, compile_name, watched_compile)
compiler._compile_and_write_cache = lambda backend, *args: compile_and_write(AsGPU(backend), *args)

address = f"127.0.0.1:{port}"
xla = xla_client._xla
xla.make_gloo_tcp_collectives = functools.partial(xla.make_gloo_tcp_collectives, hostname="127.0.0.1")
jax.config.update("jax_cpu_collectives_implementation", "gloo")
jax.distributed.initialize(address, 2, rank, coordinator_bind_address=address)

sharding = jax.sharding.NamedSharding(jax.sharding.Mesh(jax.devices(), "ranks"), jax.sharding.PartitionSpec("ranks"))
share = jax.device_put(np.full(1, rank + 1, np.float32), jax.local_devices()[0])
shares = jax.make_array_from_single_device_arrays((2,), sharding, [share])
if sys.argv[3:] == ["late"]:
    distributed.global_state.client.blocking_key_value_get(f"compiling/{1 - rank}", 200_000)
assert float(jax.jit(lambda x: x.sum())(shares)) == 3
print("outcome:", *outcome)
