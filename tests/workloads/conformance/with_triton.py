"""Needs no GPU: it names the target, and prints a digest of each stage instead of running the kernel."""

import hashlib

import contract
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


class WatchedSource(triton.compiler.ASTSource):
    def make_ir(self, *args):
        if self.name == "kernel":
            contract.compiling("kernel")
        return super().make_ir(*args)


@triton.jit
def nonsense(x):
    tl.static_assert(False)


@triton.jit
def kernel(x):
    at = x + tl.arange(0, 64)
    tl.store(at, 3 * tl.load(at) + 1)


def build(function):
    compiled = triton.compile(WatchedSource(function, {"x": "*fp32"}), target=GPUTarget("cuda", 80, 32))
    stages = {**compiled.asm, "cubin": compiled.kernel.hex()}
    return compiled.name, {stage: hashlib.sha256(text.encode()).hexdigest() for stage, text in sorted(stages.items())}


contract.main(broken=lambda: build(nonsense), error=triton.CompilationError, working=lambda: build(kernel))
