"""Prints the results of compiles of many kinds. The argument, 1 or -1, orders the devices and changes a callback."""

import os
import sys

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"

import jax
import jax.numpy as jnp
import numpy as np

step, one = int(sys.argv[1]), np.float32(1)
for device in jax.devices()[::step]:
    assert jax.jit(lambda x: x + 1)(jax.device_put(one, device)).devices() == {device}
print(jax.jit(lambda x: 2 * jax.pure_callback(lambda y: y + np.float32(step), x, x))(one))
print(jax.pmap(lambda x: jax.lax.psum(x, "i"), axis_name="i")(np.arange(2.0)))
print(jax.jit(jax.grad(lambda x: jax.lax.scan(lambda y, _: (jnp.sin(y), 0), x, None, 3)[0]))(one))
print(jnp.linalg.inv(2 * np.eye(2)), jnp.fft.fft(np.ones(2)), jax.random.normal(jax.random.PRNGKey(0)))
