"""TorchInductor: its caches of compiled graphs (FX and AOTAutograd), shared without leases.

Compiling a graph can take part in collectives. So no rank waits for another's graph, and under
the options that make ranks talk, none may hit: one that hit would leave the others waiting.
"""

from __future__ import annotations

import functools
import itertools
import os
import pickle
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from .. import client, environment, toolchain
from ..barrier import Call, catching, guard, wraps
from ..client import unleased

_DIRECTORY = "TORCHINDUCTOR_CACHE_DIR"

# One key has a variant for each set of guards on its dynamic shapes.
_MAX_VARIANTS = 16

_COMMUNICATING_OPTIONS = {
    "torch._inductor.lowering": ("user_lowerings",),  # autotuned custom operators, which may be collectives
    "torch._functorch.config": ("_sync_decision_cross_ranks",),
    "torch._inductor.config_comms": ("runtime_estimations_align_across_all_distributed_ranks",),
    "torch._inductor.config": (
        "reorder_for_compute_comm_overlap",
        "distributed_max_autotune_gemm",
        "aten_distributed_optimizations.enable_overlap_scheduling",
        # Training frameworks schedule their collectives in these.
        "post_grad_custom_pre_pass",
        "post_grad_custom_post_pass",
    ),
}

# What comes before a path that nothing opens at run time: in C++, in PTX and AMD's assembly, and in LLVM's IR.
_MENTION_BEFORE = re.compile(rb"(#include|\.file\s+\d+|directory:|filename:)\s+$")

# Where each lookup that missed will publish its graph.
_vacancies: dict[str, client.Key] = {}


def install(autograd_cache: Any) -> None:
    for cache in (autograd_cache.FxGraphCache, autograd_cache.AOTAutogradCache):
        if hasattr(cache, "iterate_over_candidates"):  # since torch 2.8
            _share(cache)


def _share(cache: Any) -> None:
    @wraps("inductor", cache, "iterate_over_candidates")
    def candidates(call: Call, local: bool, remote: Any, digest: str) -> Iterable[Any]:
        own: Iterable[Any] = call(local, remote, digest)  # a generator, which has looked at nothing yet
        if not _is_handled():
            return own
        if option := _communicating_option():
            client.bypass("inductor", cache.__name__, f"with {option}, ranks compile together")
            return iter(())
        if client.setting("mode") == "nocache":
            return iter(())
        if not local:
            return own
        # Torch asks for the candidates one by one after this call has ended, so each step is a guarded call too.
        shared = _shared_candidates(cache, digest)
        return itertools.chain(own, iter(guard("inductor", lambda: None, lambda _: next(shared, None)), None))

    @wraps("inductor", cache, "_write_to_local_cache")
    def write(call: Call, digest: str, content: bytes) -> None:
        call(digest, content)
        key = _vacancies.pop(digest, None)
        if key is None or not _is_handled():
            return
        if _opens_files_of_this_run(content):
            client.bypass("inductor", cache.__name__, "the graph opens files in this run's directory")
        else:
            unleased.offer(key, content)


def _shared_candidates(cache: Any, digest: str) -> Iterator[Any]:
    parts = {"graph": digest, **_what_the_digest_omits()}
    for variant in range(_MAX_VARIANTS):
        key = client.Key("inductor", cache.__name__, {**parts, "variant": str(variant)})
        found = unleased.fetch(key, _unpickle)
        if found is None:
            _vacancies[digest] = key
            return
        # Newer callers also ask whether the graph came from the local cache.
        yield (*found, True) if hasattr(cache, "_record_result") else found


def _unpickle(entry: bytes) -> tuple[Any, bytes]:
    with catching(AttributeError, ImportError) as caught:
        return pickle.loads(entry), entry
    raise client.Uncachable(f"the graph refers to something that this program lacks: {caught.error}")


def _opens_files_of_this_run(graph: bytes) -> bool:
    """A C++ wrapper for a GPU loads its kernels by their absolute paths.

    The graph also holds its Triton kernels, whose IR and assembly quote the path of their source for debuggers.
    """
    quoted = re.escape(os.fsencode(f'"{environment.get(_DIRECTORY)}/'))
    return any(
        not _MENTION_BEFORE.search(graph[max(found.start() - 32, 0) : found.start()]) and not found[1]
        for found in re.finditer(quoted + rb'[^"]*(":\d+:\d)?', graph)  # MLIR adds a line and a column
    )


def _what_the_digest_omits() -> dict[str, str]:
    """The generated C++ depends on the vector width and on the number of threads."""
    torch = sys.modules["torch"]
    compiler = os.environ.get("CXX", "g++")
    return {
        "vectors": f"{torch.backends.cpu.get_cpu_capability()} {os.environ.get('ATEN_CPU_CAPABILITY', '')}",
        "threads": f"{torch.get_num_threads()} of {os.cpu_count()}",
        **toolchain.key_parts(compiler),
    }


def _is_handled() -> bool:
    """A program that moves the directory, as vLLM does, counts on what it keeps there."""
    return client.handles("inductor") and os.environ.get(_DIRECTORY) == environment.get(_DIRECTORY)


def _communicating_option() -> str:
    distributed = sys.modules["torch"].distributed
    if not (distributed.is_available() and distributed.is_initialized() and distributed.get_world_size() > 1):
        return ""
    for module, options in _COMMUNICATING_OPTIONS.items():
        for option in options:
            if functools.reduce(lambda at, name: getattr(at, name, None), option.split("."), sys.modules.get(module)):
                return option
    return ""
