"""Tunes a kernel with cache_results=True, and prints the best block size. Stand-ins replace the GPU and its clock.

Arguments name modules to pretend are imported.
"""

import sys
from types import ModuleType, SimpleNamespace

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

CONFIGS = [triton.Config({"BLOCK": size}) for size in (64, 128)]


@triton.autotune(CONFIGS, key=["n"], cache_results=True)
@triton.jit
def kernel(n, BLOCK: tl.constexpr):
    pass


def time_configs():
    print("timed")
    kernel.configs_timings = {CONFIGS[0]: 2.0, CONFIGS[1]: 1.0}
    kernel.cache[(1,)] = CONFIGS[1]


sys.modules.update({name: ModuleType(name) for name in sys.argv[1:]})
triton.runtime.driver.set_active(SimpleNamespace(get_current_target=lambda: GPUTarget("cuda", 80, 32)))
kernel.check_disk_cache((1,), CONFIGS, time_configs)
print(kernel.cache[(1,)].kwargs["BLOCK"])
