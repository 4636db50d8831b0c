import os

import contract

os.environ["CXX"] = str(contract.BIN / "g++")

import torch
from torch._inductor import codecache, config, exc

# One small kernel does not repay these two; workloads/ml/inductor_ranks.py runs with them.
config.cpp_cache_precompile_headers = False
config.cpp.vec_isa_ok = False


@torch.compile
def kernel(x):
    return 3 * x + 1


contract.main(
    broken=lambda: codecache.CppCodeCache.load("nonsense"),
    error=exc.CppCompileError,
    working=lambda: kernel(torch.arange(5.0)).tolist(),
)
