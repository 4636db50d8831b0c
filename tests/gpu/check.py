#!/usr/bin/env python3
"""Checks jitonce on a real NVIDIA GPU, with several processes, and prints a table.

It needs only this file, a jitonce binary and the runtimes. It uses no network and installs nothing. A check whose
runtime is missing is skipped. The exit status is 0 if some check passed and none failed.
"""

import argparse
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RANKS = 4
TIMEOUT_SECONDS = 600

# Each program checks its own numbers, and prints "compiled" or "loaded" by its runtime's own evidence.
PRELUDE = """
import ctypes, os, sys
REHEARSAL = bool(os.environ.get("REHEARSAL"))

def expect(found, wanted):
    assert REHEARSAL or found == wanted, f"wrong result: {found}, not {wanted}"
"""

NUMBA = """
import numpy as np
from numba import cuda
FACTOR = int(sys.argv[1])

@cuda.jit(device=True)
def scale(x):
    return x * FACTOR

@cuda.jit(cache=True)
def kernel(out):
    out[cuda.grid(1)] = scale(cuda.grid(1))

out = cuda.to_device(np.zeros(4, np.int64))
kernel[2, 2](out)
expect(out.copy_to_host().tolist(), [i * FACTOR for i in range(4)])
print("loaded" if kernel.stats.cache_hits else "compiled")
"""

POCL = """
from ctypes import byref, c_char_p, c_float, c_size_t, c_ulong, c_void_p
cl = ctypes.CDLL("libOpenCL.so.1")
for name in ("Context", "CommandQueue", "ProgramWithSource", "Kernel", "Buffer"):
    getattr(cl, "clCreate" + name).restype = type("Handle", (c_void_p,), {})
platforms, device, name = (c_void_p * 16)(), c_void_p(), ctypes.create_string_buffer(256)
cl.clGetPlatformIDs(16, platforms, None)
for platform in map(c_void_p, filter(None, platforms)):
    cl.clGetPlatformInfo(platform, 0x902, c_size_t(256), name, None)
    if b"Portable" in name.value and cl.clGetDeviceIDs(platform, c_ulong(4), 1, byref(device), None) == 0:
        break
else:
    sys.exit("PoCL has no GPU")
if sys.argv[1:] == ["probe"]:
    sys.exit()
context = cl.clCreateContext(None, 1, byref(device), None, None, None)
source = c_char_p(b"kernel void k(global float *out) { out[0] = 2 * cosh(out[0]); }")
program = cl.clCreateProgramWithSource(context, 1, byref(source), None, None)
assert cl.clBuildProgram(program, 1, byref(device), b"", None, None) == 0
if not REHEARSAL:
    queue, out, one = cl.clCreateCommandQueue(context, device, c_ulong(0), None), c_float(0), c_size_t(1)
    kernel = cl.clCreateKernel(program, b"k", None)
    buffer = cl.clCreateBuffer(context, c_ulong(1 | 32), c_size_t(4), byref(out), None)
    assert cl.clSetKernelArg(kernel, 0, c_size_t(8), byref(buffer)) == 0
    assert cl.clEnqueueNDRangeKernel(queue, kernel, 1, None, byref(one), byref(one), 0, None, None) == 0
    assert cl.clEnqueueReadBuffer(queue, buffer, 1, c_size_t(0), c_size_t(4), byref(out), 0, None, None) == 0
    expect(round(out.value, 4), 2)
"""

JAX = """
import functools, jax, numpy as np
port, rank = map(int, sys.argv[1:])
hits = []
jax.monitoring.register_event_listener(lambda event, **_: event.endswith("/cache_hits") and hits.append(event))
address = f"127.0.0.1:{port}"
if REHEARSAL:
    from jaxlib import _jax
    _jax.make_gloo_tcp_collectives = functools.partial(_jax.make_gloo_tcp_collectives, hostname="127.0.0.1")
jax.distributed.initialize(address, 2, rank, local_device_ids=[rank], coordinator_bind_address=address)
rows = jax.sharding.NamedSharding(jax.sharding.Mesh(jax.devices(), "ranks"), jax.sharding.PartitionSpec("ranks"))
x = jax.make_array_from_process_local_data(rows, np.ones((128, 256), np.float16))
hits.clear()
total = jax.jit(lambda x: (x @ x.T).astype("float32").sum())(x)  # XLA tunes a product of matrices
outcome = "loaded" if hits else "compiled"
assert float(total) == 256**3, total
ctypes.CDLL(None).fflush(None)  # the collectives print too
print("\\n" + outcome)
"""

INDUCTOR = """
import torch
from torch._dynamo.utils import counters
x = torch.rand(2**20, device="cpu" if REHEARSAL else "cuda")
function = lambda x: (x.sin() + 1, x.view(1024, -1).sum(0))
torch.testing.assert_close(torch.compile(function)(x), function(x), rtol=1e-3, atol=1e-3)
print("loaded" if counters["inductor"]["fxgraph_cache_hit"] else "compiled")
"""

EXTENSION = """
import torch
from torch.utils.cpp_extension import load
with open(f"native{os.getpid()}", "w") as draft:
    draft.write('''
        __global__ void report(int *out) {
        #ifdef __CUDA_ARCH__
          *out = __CUDA_ARCH__;
        #endif
        }
        extern "C" int architecture() {
          int *out;
          cudaMallocManaged(&out, sizeof *out);
          report<<<1, 1>>>(out);
          return cudaDeviceSynchronize() || cudaGetLastError() ? -1 : *out;
        }
        const char *built = __TIME__;''')
try:
    os.link(draft.name, "native.cu")
except FileExistsError:
    pass
library = ctypes.CDLL(load("native", ["native.cu"], extra_cuda_cflags=["-arch=native"], is_python_module=False))
major, minor = torch.cuda.get_device_capability()
expect(library.architecture(), major * 100 + minor * 10)
print(ctypes.c_char_p.in_dll(library, "built").value.decode())
"""

TRITON = """
import triton, triton.language as tl
from triton.compiler import ASTSource
outcome, make_ir = ["loaded"], ASTSource.make_ir
ASTSource.make_ir = lambda *args, **options: outcome.append("compiled") or make_ir(*args, **options)

@triton.jit
def kernel(out):
    tl.store(out + tl.arange(0, 4), 3 * tl.arange(0, 4))

if REHEARSAL:
    triton.compile(ASTSource(kernel, {"out": "*i32"}), target=triton.backends.compiler.GPUTarget("cuda", 80, 32))
else:
    import torch
    out = torch.zeros(4, dtype=torch.int32, device="cuda")
    kernel[(1,)](out)
    expect(out.tolist(), [0, 3, 6, 9])
print(outcome[-1])
"""

DRIVER = """
cuda, device, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_void_p()
assert cuda.cuInit(0) == 0 and cuda.cuDeviceGet(ctypes.byref(device), 0) == 0, "the driver has no GPU"
if sys.argv[1:] == ["count"]:
    cuda.cuDeviceGetCount(ctypes.byref(device))
    sys.exit(print(device.value))
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(handle), device) == 0 and cuda.cuCtxSetCurrent(handle) == 0
ptx = b".version 6.0\\n.target sm_50\\n.address_size 64\\n.visible .entry nothing() { ret; }\\n"
assert cuda.cuModuleLoadData(ctypes.byref(handle), ptx) == 0
print(os.environ.get("CUDA_CACHE_PATH") or os.path.expanduser("~/.nv/ComputeCache"))
"""


class Failed(Exception):
    pass


class Skipped(Exception):
    pass


def require(found, wanted, what):
    if found != wanted:
        raise Failed(f"{what}: {found}, not {wanted}")


class Site:
    """One store and one home. A node is a value of JITONCE_LOCAL."""

    def __init__(self, options, python, root):
        self.binary, self.python, self.root = options.binary, python, root
        self.is_rehearsal, self.gpus = options.rehearse, 0
        (root / "home").mkdir()
        ours = ("JITONCE_", "SLURM_", "XDG_", "CUDA_CACHE_", "NUMBA_CACHE_", "TRITON_", "TORCHINDUCTOR_", "JAX_COMP")
        self._env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self._env.update(HOME=root / "home", JITONCE_STORE=root / "store", REHEARSAL="1" * options.rehearse)
        self._env.setdefault("PYTHONUSERBASE", os.path.expanduser("~/.local"))
        self._env.update(XLA_PYTHON_CLIENT_PREALLOCATE="false", PYTHONDONTWRITEBYTECODE=1)
        self._env.update(NCCL_DEBUG_FILE=root / "nccl.%p")  # on stdout, NCCL's log would follow a program's answer
        self._started = []

    def start(self, program, *arguments, node="a", plain=False, env=None):
        """Triton and Numba read a kernel's file, so each program gets one."""
        script = self.root / f"program{abs(hash(program))}.py"
        if not script.exists():
            script.write_text(PRELUDE + program)
        variables = {**self._env, "JITONCE_LOCAL": self.root / f"node-{node}", **(env or {})}
        command = [*([] if plain else [self.binary, "run"]), self.python, script, *arguments]
        logs = [self.root / f"{len(self._started)}.{name}" for name in ("out", "err")]
        with logs[0].open("w") as out, logs[1].open("w") as err:
            process = subprocess.Popen(
                list(map(str, command)),
                env={name: str(value) for name, value in variables.items() if value is not None},
                cwd=self.root,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        self._started.append(process)
        return process, logs

    def finish(self, started):
        """The last word that each printed. What they wrote on stderr is left in `log`."""
        deadline, words, self.log = time.monotonic() + TIMEOUT_SECONDS, [], ""
        for process, (out, err) in started:
            try:
                status = process.wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                raise Failed(f"a process hangs; see {err}") from None
            lines = err.read_text(errors="replace").splitlines()
            trouble = lines[-1:] if status else [line for line in lines if line.startswith("jitonce:")]
            if status or trouble:
                raise Failed(f"{trouble[0] if trouble else f'exit status {status}'}; see {err}")
            words.append(["", *out.read_text().split()][-1])
            self.log += "\n".join(lines)
        return words

    def run(self, *arguments, **options):
        return self.finish([self.start(*arguments, **options)])[0]

    def ranks(self, *arguments, nodes, **options):
        return self.finish([self.start(*arguments, node=nodes[i % 2], **options) for i in range(RANKS)])

    def needs(self, what, program, *arguments):
        try:
            return self.run(program, *arguments, plain=True)
        except Failed:
            raise Skipped(f"{self.python} has no {what}") from None

    def close(self):
        for process in self._started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def numba_kernels(site):
    site.needs("Numba for CUDA", "from numba import cuda; assert cuda.is_available()")
    require(site.ranks(NUMBA, 3, nodes="ab").count("compiled"), 1, "cold compiles")
    require(site.ranks(NUMBA, 3, nodes="cd").count("compiled"), 0, "warm compiles")
    require(site.run(NUMBA, 5), "compiled", "after a global changed")
    return f"{RANKS} ranks: 1 compile cold, 0 warm; 1 after a change"


def pocl_kernels(site):
    def compiles(nodes):
        site.ranks(POCL, nodes=nodes, env={"POCL_DEBUG": "general,llvm", "JITONCE_RUNTIMES": "+pocl"})
        return site.log.count("loading libdevice from")

    site.needs("PoCL for CUDA", POCL, "probe")
    site.run(POCL, plain=True, env={"POCL_DEBUG": "general,llvm"})
    alone = site.log.count("loading libdevice from")
    if not alone:
        raise Skipped("this PoCL does not log its compiles")
    require(compiles("ab"), alone, "cold compiles to PTX")
    require(compiles("cd"), 0, "warm compiles to PTX")
    return f"{RANKS} ranks: {alone} PTX cold, 0 warm"


def jax_ranks(site):
    def job(nodes, *stores):
        with socket.create_server(("127.0.0.1", 0)) as server:
            port = server.getsockname()[1]
        settings = [{"JITONCE_STORE": site.root / store} for store in stores]
        return site.finish([site.start(JAX, port, i, node=nodes[i], env=settings[i]) for i in range(2)])

    site.needs("JAX for CUDA", "import jax; REHEARSAL or jax.devices('gpu')")
    if site.gpus < 2 and not site.is_rehearsal:
        raise Skipped("it takes two GPUs")
    outcomes = [job("ab", "store", "store"), job("cd", "store", "store"), job("ef", "store", "empty")]
    require(outcomes[1], ["loaded"] * 2, "warm")
    if not site.is_rehearsal:  # on CPUs, each rank decides for itself
        require([outcomes[0], outcomes[2]], [["compiled"] * 2] * 2, "cold, and with one rank warm")
    return f"cold {'+'.join(outcomes[0])}, warm {'+'.join(outcomes[1])}, one warm {'+'.join(outcomes[2])}"


def inductor_graphs(site):
    site.needs("torch for CUDA", "import torch; assert REHEARSAL or torch.cuda.is_available()")
    require(site.run(INDUCTOR), "compiled", "the first run")
    (site.root / "node-a").rename(site.root / "gone")
    (site.root / "node-a").touch()  # so nothing can make that run's directory again
    require(site.ranks(INDUCTOR, nodes="bc"), ["loaded"] * RANKS, "later ranks")
    return f"{RANKS} ranks load the first run's graph, without its directory"


def native_extension(site):
    probe = "import torch.utils.cpp_extension as e; assert os.path.exists(e.CUDA_HOME + '/bin/nvcc')"
    site.needs("nvcc and ninja for torch", probe + "; e.verify_ninja_availability()")
    first = site.ranks(EXTENSION, nodes="ab")
    require(len({*first, site.run(EXTENSION, node="c")}), 1, "builds")
    journals = b"".join(path.read_bytes() for path in site.root.glob("store/v1/journal/*"))
    require(b'"gpus":"' in journals, True, "the key names the GPU")
    return f"{RANKS + 1} processes: 1 build, keyed on the GPU"


def needs_triton(site):
    site.needs(
        "Triton and torch for CUDA", "import triton; assert REHEARSAL or __import__('torch').cuda.is_available()"
    )


def triton_without_compiler(site):
    needs_triton(site)
    require(site.ranks(TRITON, nodes="ab").count("compiled"), 1, "cold compiles")
    (site.root / "bin").mkdir()
    for tool in filter(None, map(shutil.which, ["file"])):  # its answer is in Triton's key
        (site.root / "bin/file").symlink_to(tool)
    bare = {"PATH": site.root / "bin", "CC": None, "CXX": None, "JITONCE_RUNTIMES": "-pocl"}
    require(site.ranks(TRITON, nodes="cd", env=bare), ["loaded"] * RANKS, "without a compiler")
    return f"{RANKS} ranks: 1 compile cold, 0 warm with no compiler"


def triton_shipped(site):
    needs_triton(site)
    require(site.run(TRITON, plain=True), "compiled", "building the image")
    for kernel in site.root.glob("home/.triton/cache/*"):
        os.utime(kernel, (0, 0))
    require(site.ranks(TRITON, nodes="ab"), ["loaded"] * RANKS, "on an empty store")
    return f"{RANKS} ranks: 0 compiles on an empty store"


def driver_cache(site):
    def files(directory):
        return {path: path.stat().st_mtime_ns for path in Path(directory).rglob("*/*/*") if path.is_file()}

    def job(number):
        return site.ranks(DRIVER, nodes=[number] * 2, env={"SLURM_JOB_ID": number})

    own = site.run(DRIVER, plain=True)
    kept = files(own)
    require(bool(kept) or site.is_rehearsal, True, "the driver keeps a compile")
    require({*job("47110"), *job("47120")}, {own}, "the cache of jobs whose scratch is their own")
    require(files(own), kept, "the driver's entries after those jobs")
    slot = site.run(DRIVER)
    require(bool(files(slot)) or site.is_rehearsal, True, "the driver uses the slot of a lasting scratch")
    return "jobs with a private scratch reuse the driver's own cache"


CHECKS = [
    ("numba", "@cuda.jit(cache=True)", numba_kernels),
    ("pocl", "PoCL on CUDA", pocl_kernels),
    ("jax", "JAX across processes", jax_ranks),
    ("torch", "torch.compile", inductor_graphs),
    ("torch", "extension, -arch=native", native_extension),
    ("triton", "Triton, no compiler", triton_without_compiler),
    ("triton", "Triton, shipped kernels", triton_shipped),
    ("driver", "the driver's cache", driver_cache),
]


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=os.path.abspath, help="the jitonce to check")
    parser.add_argument("--python", default=sys.executable, help="the Python that has the runtimes")
    for runtime in ("numba", "jax", "torch", "triton"):
        parser.add_argument(f"--{runtime}", metavar="PYTHON", help=f"another Python for {runtime}")
    parser.add_argument("--only", nargs="+", choices=sorted({runtime for runtime, _, _ in CHECKS}))
    parser.add_argument("--rehearse", action="store_true", help="test this script on CPUs and a stand-in driver")
    options = parser.parse_args()
    if not os.access(options.binary, os.X_OK):
        parser.error(f"{options.binary} is not a program; run `make jitonce`")
    return options


def main():
    options, top = parse(), Path(tempfile.mkdtemp(prefix="jitonce-gpu-"))
    try:
        gpus = int(Site(options, sys.executable, top).run(DRIVER, "count", plain=True))
    except Failed as error:
        shutil.rmtree(top)
        sys.exit(f"no NVIDIA GPU here ({str(error).partition('; see')[0]}); try `make test-gpu-stand-in`")
    print("A rehearsal: no kernel runs on a GPU." if options.rehearse else f"GPUs: {gpus}")
    results = []
    for runtime, title, check in CHECKS:
        if options.only and runtime not in options.only:
            continue
        (top / check.__name__).mkdir()
        python = getattr(options, runtime, None) or options.python
        site = Site(options, os.path.abspath(shutil.which(python) or python), top / check.__name__)
        site.gpus, began = gpus, time.monotonic()
        try:
            result, detail = "ok", check(site)
        except Skipped as reason:
            result, detail = "skipped", reason
        except (Failed, OSError) as reason:
            result, detail = "FAILED", reason
        finally:
            site.close()
        results.append(result)
        print(f"{title:<25} {result:<8} {time.monotonic() - began:4.0f} s  {detail}", flush=True)
    if "FAILED" not in results:
        shutil.rmtree(top, ignore_errors=True)
    sys.exit("FAILED" in results or "ok" not in results)


if __name__ == "__main__":
    main()
