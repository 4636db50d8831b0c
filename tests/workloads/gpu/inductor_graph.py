"""The part of a graph's cache entry that is for a GPU, without a GPU. usage: [wrapper]

A Triton kernel is compiled for sm_80 as Inductor's workers do it, bundled by torch's TritonBundler, and written to and
read from torch's cache of graphs. With `wrapper`, the entry also has the line by which a C++ wrapper loads a kernel.
"""

import contextlib
import os
import pickle
import sys

import torch._functorch._aot_autograd.autograd_cache  # noqa: F401 - torch.compile imports it before any lookup
from torch._inductor.async_compile import CompiledTritonKernels
from torch._inductor.codecache import FxGraphCache, PyCodeCache, cache_dir
from torch._inductor.runtime import triton_helpers
from torch._inductor.triton_bundler import TritonBundler

SOURCE = """
import triton, triton.language as tl
from torch._inductor.runtime import triton_heuristics
from torch._inductor.runtime.hints import DeviceProperties

@triton_heuristics.pointwise(
    size_hints={"x": 2**20}, filename=__file__, min_elem_per_thread=0,
    triton_meta={
        "signature": {"p": "*fp32", "xnumel": "i32", "XBLOCK": "constexpr"}, "constants": {}, "configs": [{}],
        "device": DeviceProperties(
            type="cuda", index=0, multi_processor_count=108, cc=80, major=8, regs_per_multiprocessor=65536,
            max_threads_per_multi_processor=2048, max_threads_per_block=1024, warp_size=32,
        ),
    },
    inductor_meta={"grid_type": "Grid1D", "kernel_name": "fill", "mutated_arg_names": [], "autotune_pointwise": True},
)
@triton.jit
def fill(p, xnumel, XBLOCK: tl.constexpr):
    i = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)
    tl.store(p + i, 1.0, i < xnumel)
"""


def compile_and_save():
    TritonBundler.begin_compile()
    # With no driver to be had, newer versions must be told not to look for one.
    with getattr(triton_helpers, "skip_gpu_driver_setup", contextlib.nullcontext)():
        triton_helpers.set_driver_to_gpu = lambda: None
        kernel = PyCodeCache.load(SOURCE).fill
        kernel.precompile(warm_cache_only=True)
    assert kernel.is_statically_launchable() and len(kernel.compile_results) > 1
    TritonBundler.put_static_autotuner("fill", kernel)
    wrapper = f'loadKernel("{cache_dir()}/ab/kernel.cubin", "fill", 0);' * (sys.argv[1:] == ["wrapper"])
    FxGraphCache._write_to_local_cache("graph", pickle.dumps((TritonBundler.collect()[0], wrapper)))
    print("compiled")


def load_and_tune(bundle):
    TritonBundler.read_and_emit(bundle)
    kernel = CompiledTritonKernels._cache["fill"].static_autotuner
    kernel.recheck_autotune_cache(None)  # StaticAutotunerFuture.result begins so
    state = kernel.autotune_cache_info["autotune_cache_state"]
    if state == "miss":
        kernel.save_cache_hook(kernel.compile_results[0].config, 1000)  # as the first launch does
    assert kernel.filename.startswith(cache_dir() + os.sep), kernel.filename
    print("loaded, tuning", state)


found = next(iter(FxGraphCache.iterate_over_candidates(True, None, "graph")), None)
if found is None:
    compile_and_save()
else:
    load_and_tune(found[0][0])
