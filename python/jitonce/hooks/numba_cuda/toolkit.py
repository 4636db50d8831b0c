"""The parts of a CUDA kernel's key that name the GPU, the compilers and Numba's settings."""

from __future__ import annotations

import functools
import os
import re
import sys
from pathlib import Path
from typing import Any

from numba.core import config

from .. import toolchain
from ..numba.keys import parts

FORMAT = "2"  # of the entries, and of what the keys cover

_PACKAGES = ("numba", "numba_cuda", "llvmlite", "numpy", "cuda.core", "pynvjitlink")
_LIBRARIES = re.compile(r" (/.*/lib(?:nvvm|nvJitLink|nvrtc|cuda)\.so[.\d]*)$", re.MULTILINE)
# The CUDA settings that cannot change a kernel. Any other counts, including those of releases to come.
_IDLE_SETTINGS = re.compile(r"CUDA_(LOG_|DEALLOCS_|LOW_OCCUPANCY_|WARN_|MEMORY_MANAGER|ARRAY_INTERFACE_|PER_THREAD_)")


def key_parts() -> dict[str, str]:
    capability = sys.modules["numba.cuda.dispatcher"].get_current_device().compute_capability
    return {
        "format": FORMAT,
        "compute capability": ".".join(map(str, capability)),
        **_versions(),
        **{f"config {name}": value for name, value in settings().items()},
    }


def settings() -> dict[str, str]:
    of_cuda = {
        name: value
        for name, value in vars(config).items()
        if name.startswith(("CUDA_", "FORCE_CUDA_")) and not _IDLE_SETTINGS.match(name)
    }
    return {name: repr(value) for name, value in sorted({**parts.settings(), **of_cuda}.items())}


@functools.cache
def _versions() -> dict[str, str]:
    """Asking for a version loads the library. It gives no patch level, so the file's name and size count too."""
    modules: dict[str, Any] = sys.modules
    driver, nvvm, runtime = (modules[f"numba.cuda.cudadrv.{name}"] for name in ("driver", "nvvm", "runtime"))
    has_nvjitlink = getattr(driver, "_have_nvjitlink", bool)()
    versions = {
        "version python": ".".join(map(str, sys.version_info[:3])) + sys.abiflags,
        "version driver": str(driver.driver.get_version()),  # without nvJitLink, the driver links the kernel
        "version toolkit": str(runtime.runtime.get_version()),
        "version nvvm": str(nvvm.NVVM().get_version()),
        "version nvjitlink": str(has_nvjitlink and modules["cuda.bindings.nvjitlink"].version()),
        "libdevice": toolchain.digest(nvvm.LibDevice().get())[:32],
        **{f"version {name}": modules[name].__version__ for name in _PACKAGES if name in modules},
    }
    loaded = set(_LIBRARIES.findall(os.fsdecode(Path("/proc/self/maps").read_bytes())))
    versions["libraries"] = " ".join(sorted(f"{os.path.basename(path)}:{os.path.getsize(path)}" for path in loaded))
    return versions
