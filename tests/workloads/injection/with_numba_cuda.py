"""Needs no GPU, but a stand-in for the driver: it reads the kernel's IR."""

from numba import cuda
from numba.cuda.cudadrv import nvvm

compiles = []
compile_ir = nvvm.compile_ir


def watched_compile(*args, **options):
    compiles.append("kernel")
    return compile_ir(*args, **options)


def kernel(n):
    number = 10**6 + n

    @cuda.jit(device=True)
    def value():
        return number

    @cuda.jit("void(int64[::1])", cache=True)
    def store(out):
        out[0] = value()

    assert str(number) in "".join(store.inspect_llvm().values())


def other(n):
    kernel(n + 10**6)


def warm_up():
    kernel(0)


nvvm.compile_ir = watched_compile
SCENARIOS = [kernel]
