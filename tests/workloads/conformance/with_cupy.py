"""Needs no GPU: NVRTC makes link-time IR for a named target, which CuPy caches but does not load."""

import contract
from cupy.cuda import compiler

nvrtc_compile = compiler._compile_using_nvrtc_no_warning


def watched_compile(source, *rest):
    if "kernel" in source:
        contract.compiling("kernel")
    return nvrtc_compile(source, *rest)


def build(source):
    # The IR names a temporary file, so only its start is the same each time.
    return compiler._compile_module_with_cache(source, arch="80", to_ltoir=True)[:8].hex()


compiler._compile_using_nvrtc_no_warning = watched_compile
compiler._get_arch_for_options_for_nvrtc = compiler._get_arch_for_options_for_nvrtc.__wrapped__  # it memoizes by GPU
contract.main(
    broken=lambda: build("nonsense"),
    error=compiler.CompileException,
    working=lambda: build('extern "C" __global__ void kernel(float *x) { *x = 3 * *x + 1; }'),
)
