"""The named parts of a key: all the inputs of a compile that are known before it starts."""

from __future__ import annotations

import sys
from functools import cache
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import config, datamodel, types
from numba.core.registry import cpu_target
from numba.core.rewrites import rewrite_registry

from . import values
from .bytecode import lines, summarise
from .extensions import index
from .graph import Graph, digest_of
from .names import is_toolchain, name_of

FORMAT = "1"  # of the entries, and of the fingerprints inside them

# Settings that cannot change machine code. Any other counts, including those of releases to come.
_IDLE_PREFIXES = ("CUDA_", "DUMP_", "DEBUG_PRINT_", "CACHE_", "THREADING_LAYER", "_")
_IDLE_SETTINGS = {
    *("ANNOTATE", "CHROME_TRACE", "COLOR_SCHEME", "DEBUG", "DEBUG_CACHE", "DEBUG_FRONTEND", "DEBUG_TYPEINFER"),
    *("DEVELOPER_MODE", "DIFF_IR", "DISABLE_CUDA", "DISABLE_PERFORMANCE_WARNINGS", "ENABLE_CUDASIM", "FORCE_CUDA_CC"),
    *("FUNCTION_CACHE_SIZE", "HIGHLIGHT_DUMPS", "HTML", "LLVM_PASS_TIMINGS"),
    *("NUMBA_DEFAULT_NUM_THREADS", "NUMBA_NUM_THREADS", "PARALLEL_DIAGNOSTICS", "SHOW_HELP", "TRACE"),
}
_LONGEST_TEXT = 60

_last_configuration: tuple[list[Any], dict[str, str]] = ([], {})


def function_parts(graph: Graph, compiler: Any, options: dict[str, Any], signature: str) -> dict[str, str]:
    function = compiler.py_func
    parts = {"function": name_of(function), "signature": signature, "code": summarise(function.__code__).digest}
    for name, value in values.frozen_references(function, object_mode=bool(options.get("forceobj"))).items():
        if isinstance(value, values.KERNELS) or index.is_jitable(value):
            name = f"callee {name.partition(' ')[2]}" if name.startswith(("global", "attribute")) else name
        parts[name] = text(graph, value)
    parts.update((f"option {name}", text(graph, value)) for name, value in options.items())
    if options.get("debug") or config.DEBUGINFO_DEFAULT:
        parts["source position"] = digest_of(function.__code__.co_filename, lines(function.__code__))
    passes = [rewrite for rewrites in rewrite_registry.rewrites.values() for rewrite in rewrites]
    for extension in (*passes, values.pipeline_of(compiler)):
        if extension is not None and not is_toolchain(extension.__module__):
            parts[f"pipeline {name_of(extension)}"] = graph.digest((values.python, extension))
    for cls, model in datamodel.default_manager._handlers.items():
        if cls._is_internal and not is_toolchain(model.__module__):
            parts[f"model {cls.__name__}"] = graph.digest((values.python, model))
    return {**parts, **toolchain_parts()}


def toolchain_parts() -> dict[str, str]:
    return {**configuration(), **_versions()}


def configuration() -> dict[str, str]:
    global _last_configuration
    settings = vars(config)
    if list(settings.values()) != _last_configuration[0]:
        names = [name for name in settings if name.isupper() and not name.startswith(_IDLE_PREFIXES)]
        parts = {f"config {name}": _setting(settings[name]) for name in names if name not in _IDLE_SETTINGS}
        _last_configuration = list(settings.values()), parts
    return _last_configuration[1]


def configuration_digest() -> str:
    return digest_of(*map("=".join, sorted(configuration().items())))


def signature_text(graph: Graph, args: Any) -> str:
    readable = f"({', '.join(map(_type_name, args))})"
    return readable if all(map(_is_plain, args)) else f"{readable} {graph.digest((values.constant, tuple(args)))}"


def text(graph: Graph, value: Any) -> str:
    plain = values.plain_text(value)
    return plain if plain and len(plain) <= _LONGEST_TEXT else graph.digest((values.constant, value))


def _is_plain(numba_type: Any) -> bool:
    """Whether the name says everything."""
    if type(numba_type) is types.Array:
        return _is_plain(numba_type.dtype)
    return type(numba_type) in (types.Integer, types.Float, types.Complex, types.Boolean, types.NoneType)


def _type_name(numba_type: Any) -> str:
    if isinstance(numba_type, types.BaseNamedTuple):
        fields = (f"{name}: {_type_name(member)}" for name, member in zip(numba_type.fields, numba_type.types))
        return f"{numba_type.instance_class.__name__}({', '.join(fields)})"
    return str(numba_type) if _is_plain(numba_type) else type(numba_type).__name__


def _setting(value: Any) -> str:
    shown = repr(value)
    return shown if len(shown) <= _LONGEST_TEXT else digest_of(shown)


@cache
def _versions() -> dict[str, str]:
    triple, model, features = cpu_target.target_context.codegen().magic_tuple()
    return {
        "format": FORMAT,
        "version python": ".".join(map(str, sys.version_info[:3])) + sys.abiflags,
        "version numba": numba.__version__,
        "version llvmlite": f"{llvmlite.__version__} LLVM {llvmlite.binding.llvm_version_info[0]}",
        "version numpy": np.__version__,
        "blas": str(getattr(sys.modules.get("numba.np.arraymath"), "_HAVE_BLAS", None)),
        "cpu": f"{triple} {model} {digest_of(features)[:12]}",
    }
