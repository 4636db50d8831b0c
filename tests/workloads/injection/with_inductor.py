import ctypes
import os
import subprocess
import tempfile
from types import SimpleNamespace

import _jitonce
import torch
from torch._dynamo.utils import counters
from torch._inductor import codecache, config
from torch._inductor.runtime.autotune_cache import AutotuneCache

compiles = []
run = subprocess.run

config.cpp_cache_precompile_headers = False
config.cpp.vec_isa_ok = False
config.compile_threads = 1


def watched_run(command, *args, **options):
    if "-shared" in command and "-E" not in command:
        compiles.append("library")
    return run(command, *args, **options)


def tuning(n):
    """Only kernels for a GPU are tuned, so this calls the cache as such a kernel would."""
    configs = [SimpleNamespace(kwargs={"XBLOCK": size}, num_warps=4, num_stages=1) for size in (n, n + 1)]
    cache = AutotuneCache.create({}, f"{codecache.cache_dir()}/ab/kernel{n}.py", "configs")
    if best := cache.read_best({}, configs):
        assert best.kwargs == {"XBLOCK": n}
    else:
        compiles.append("timings")
        cache.save(configs[0], 0)


def library(n):
    loaded = codecache.CppCodeCache.load(f'extern "C" int kernel() {{ return {n}; }}')
    assert isinstance(loaded, ctypes.CDLL) and loaded.kernel() == n


def graph(n):
    """A product of matrices calls torch's own routine, so this graph needs no C++ kernel."""
    misses = counters["inductor"]["fxgraph_cache_miss"]
    x = torch.ones(32, 32 + n)
    assert torch.compile(lambda x, y: x @ y, dynamic=False)(x, x.T)[0, 0] == 32 + n
    compiles.extend(["graph"] * (counters["inductor"]["fxgraph_cache_miss"] - misses))


def other(n):
    library(n + 10**6)


def warm_up():
    torch.set_num_threads(1)
    library(0)
    graph(10**4)
    torch._dynamo.reset()


def use_new_directory():
    """Each fork stands for a new run, which would have its own directory."""
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = _jitonce.environment["TORCHINDUCTOR_CACHE_DIR"] = tempfile.mkdtemp()


os.register_at_fork(after_in_child=use_new_directory)
subprocess.run = watched_run
SCENARIOS = [tuning, library, graph]
