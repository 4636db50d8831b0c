"""Needs no GPU: NVRTC makes link-time IR for a named target, which CuPy caches but does not load."""

from cupy.cuda import compiler

compiles = []
nvrtc_compile = compiler._compile_using_nvrtc_no_warning


def watched_compile(source, *rest):
    """The IR is opaque, so the source goes with it, to show which kernel it is."""
    code, mapping = nvrtc_compile(source, *rest)
    if "__global__" in source:
        compiles.append("kernel")
        code += source.encode()
    return code, mapping


def kernel(n, name="kernel"):
    source = f'extern "C" __global__ void {name}(int *x) {{ *x = {n}; }}'
    assert source.encode() in compiler._compile_module_with_cache(source, arch="80", to_ltoir=True)


def other(n):
    kernel(n, "other")


def warm_up():
    kernel(0)


compiler._compile_using_nvrtc_no_warning = watched_compile
compiler._get_arch_for_options_for_nvrtc = compiler._get_arch_for_options_for_nvrtc.__wrapped__  # it memoizes by GPU
SCENARIOS = [kernel]
