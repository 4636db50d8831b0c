"""Needs no GPU: it names the target and reads the PTX, and stand-ins replace the device and its clock."""

import ctypes
import os
import subprocess
import tempfile
from types import SimpleNamespace

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.runtime.build import compile_so_from_src

compiles = []
TARGET = GPUTarget("cuda", 80, 32)
CONFIGS = [triton.Config({"N": size}) for size in (64, 128)]
check_call = subprocess.check_call


class WatchedSource(triton.compiler.ASTSource):
    def make_ir(self, *args):
        compiles.append("kernel")
        return super().make_ir(*args)


def watched_call(*args, **options):
    compiles.append("launcher")
    return check_call(*args, **options)


@triton.jit
def store(x, N: tl.constexpr):
    tl.store(x, N)


def kernel(n):
    compiled = triton.compile(WatchedSource(store, {"x": "*i32", "N": "constexpr"}, {"N": 10**6 + n}), target=TARGET)
    assert str(10**6 + n) in compiled.asm["ptx"]


def launcher(n):
    assert ctypes.CDLL(compile_so_from_src(f"int kernel() {{ return {n}; }}", "launcher")).kernel() == n


def tuning(n):
    tuner = triton.autotune(CONFIGS, key=[], cache_results=True)(store)

    def time_configs():
        compiles.append("timings")
        tuner.configs_timings, tuner.cache[(n,)] = {CONFIGS[0]: 2.0, CONFIGS[1]: 1.0}, CONFIGS[1]

    tuner.check_disk_cache((n,), CONFIGS, time_configs)
    assert tuner.cache[(n,)].kwargs["N"] == 128


def other(n):
    kernel(n + 10**6)


def warm_up():
    tuning(0)  # this hashes Triton's installation


# Each fork stands for a new run, which would have its own directory.
os.register_at_fork(after_in_child=lambda: os.environ.update(TRITON_CACHE_DIR=tempfile.mkdtemp()))
subprocess.check_call = watched_call
triton.runtime.driver.set_active(SimpleNamespace(get_current_target=lambda: TARGET))
SCENARIOS = [tuning, launcher, kernel]
