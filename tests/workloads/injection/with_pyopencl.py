"""There is no warm_up: PoCL starts threads at its first use, and a fork would lose them."""

import functools

import pyopencl as cl
import pyopencl.cache
import pyopencl.characterize

compiles = []

# PyOpenCL keeps binaries itself only on platforms other than PoCL and NVIDIA's, so this one pretends to be such.
cl.characterize.has_src_build_cache = lambda device: False


@functools.cache
def context():
    return cl.Context(cl.get_platforms()[0].get_devices()[:1])


def kernel(n, prefix="k"):
    program = cl.Program(context(), f"kernel void {prefix}{n}() {{}}").build()
    if not program._build_duration_info[1]:
        compiles.append(prefix)
    assert program.kernel_names == f"{prefix}{n}"


def other(n):
    kernel(n, "other")


SCENARIOS = [kernel]
