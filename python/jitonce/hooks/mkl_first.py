"""Keeps fork from deadlocking between Numba's TBB pool and MKL's OpenMP.

Fork handlers run newest first. If OpenMP's is the newer, it takes a lock; Numba's then joins the TBB
workers, which need that lock to exit. So Numba's handler has to run first.

Numba imports the trigger, its TBB back end, just before it starts the pool, for compiled and for cached
kernels alike.
"""

from __future__ import annotations

import ctypes
import os
import struct
import sys
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .barrier import Call, catching, guard, wraps

TITLE = "Numba's TBB pool"

_HANDLER = b"_ZL12prepare_forkv"
# Under these, starting OpenMP pins this thread to one core, and TBB's workers would inherit that.
_BINDINGS = ("OMP_PROC_BIND", "OMP_PLACES", "KMP_AFFINITY", "GOMP_CPU_AFFINITY")


def install(tbbpool: ModuleType) -> None:
    binds = any(name in os.environ for name in _BINDINGS)
    if binds or not _start_mkl():
        handler = _find_handler(tbbpool)
        if handler is not None:
            _run_before_forks(handler)
        elif binds:
            _start_mkl()


def _start_mkl() -> bool:
    """Have a loaded MKL start its OpenMP, which registers the older handler. It loads no MKL itself."""
    for path in _loaded("libmkl_rt.", "libmkl_intel_lp64.", "libmkl_intel_ilp64."):
        ctypes.CDLL(path, mode=os.RTLD_NOLOAD | os.RTLD_LAZY).MKL_Get_Max_Threads()
        return True
    return False


def _run_before_forks(handler: Callable[[], None]) -> None:
    """For an OpenMP that starts later, run Numba's handler ahead of all others. Its second run does nothing."""
    owner = threading.get_ident()  # Numba stops the pool only for the thread that started it

    def stop_pool(_: Call) -> None:
        if threading.get_ident() == owner and _loaded("libiomp5", "libomp"):
            handler()

    before_fork = guard("mkl_first", lambda: None, stop_pool)
    os.register_at_fork(before=before_fork)
    if sys.version_info < (3, 10):  # subprocess forks there, and runs no Python hook
        import _posixsubprocess

        @wraps("mkl_first", _posixsubprocess, "fork_exec")
        def fork_exec(call: Call, *arguments: Any) -> Any:
            before_fork()
            return call(*arguments)


def _loaded(*prefixes: str) -> list[str]:
    paths = set()
    with catching(OSError), open("/proc/self/maps", "rb") as maps:
        paths = {os.fsdecode(line.split(None, 5)[-1].rstrip(b"\n")) for line in maps if b"/lib" in line}
    names = {path: os.path.basename(path) for path in paths if not path.endswith(" (deleted)")}
    return [path for prefix in prefixes for path, name in names.items() if name.startswith(prefix)]


def _find_handler(tbbpool: ModuleType) -> Callable[[], None] | None:
    """The handler is not exported, so find it by its distance from a function whose address Numba gives."""
    symbols = _symbols(str(tbbpool.__file__))
    anchor = symbols.get(b"_ZL14launch_threadsi")
    if anchor is None or _HANDLER not in symbols:
        return None
    return ctypes.PYFUNCTYPE(None)(tbbpool.launch_threads - anchor + symbols[_HANDLER])


def _symbols(path: str) -> dict[bytes, int]:
    """The symbol table of a 64-bit ELF file; empty if it was stripped."""
    with open(path, "rb") as file:
        data = file.read()
    table, count = struct.unpack_from("=40xQ12xH", data)
    sections = list(struct.iter_unpack("=4xI16xQQI20x", data[table : table + 64 * count]))
    symbols = {}
    for kind, start, size, link in sections:
        if kind == 2:  # SHT_SYMTAB
            names = sections[link][1]
            for name, value in struct.iter_unpack("=I4xQ8x", data[start : start + size]):
                symbols[data[names + name : data.index(b"\0", names + name)]] = value
    return symbols
