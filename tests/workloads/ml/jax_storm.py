"""Compiles, runs and checks four jitted functions of 20 chained tanh steps.

To count XLA's real compiles, set XLA_FLAGS=--xla_dump_to=DIR and count DIR/*jit_chain*before_optimizations.txt.
With the arguments PORT RANK SIZE, the processes join in one job and also compile a sum that spans them.
"""

import functools
import sys

import jax
import numpy as np


def make_chain(k, tanh):
    def chain(x):
        for step in range(20):
            x = tanh(x * (1 + k / 8) + step / 32)
        return x

    chain.__name__ = f"chain{k}"
    return chain


def check_total(rank, size):
    def total(x):
        return x.sum()

    sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "ranks"), jax.sharding.PartitionSpec("ranks"))
    shares = jax.make_array_from_process_local_data(sharding, np.full(1, rank + 1, np.float32))
    np.testing.assert_equal(float(jax.jit(total)(shares)), size * (size + 1) / 2)


if sys.argv[1:]:
    from jaxlib import _jax

    port, rank, size = map(int, sys.argv[1:])
    address = f"127.0.0.1:{port}"
    _jax.make_gloo_tcp_collectives = functools.partial(_jax.make_gloo_tcp_collectives, hostname="127.0.0.1")
    jax.distributed.initialize(
        address, size, rank, coordinator_bind_address=address, cluster_detection_method="deactivate"
    )
    check_total(rank, size)

x = np.linspace(-1, 1, 256, dtype=np.float32)
for k in range(4):
    y = jax.jit(make_chain(k, jax.numpy.tanh))(x)
    np.testing.assert_allclose(y, make_chain(k, np.tanh)(x), atol=1e-4)
    assert y.devices() == {jax.local_devices()[0]}
