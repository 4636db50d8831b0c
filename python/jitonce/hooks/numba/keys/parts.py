"""The named parts of a key: all the inputs of a compile that are known before it starts."""

from __future__ import annotations

import re
import sys
from functools import cache
from typing import Any, NamedTuple

import llvmlite
import numba
import numpy as np
from numba.core import config, datamodel, target_extension, types
from numba.core.registry import cpu_target
from numba.core.rewrites import rewrite_registry

from . import values
from .bytecode import lines, summarise
from .frozen import frozen_references
from .graph import Graph, digest_of
from .names import ADDRESS, is_toolchain, name_of

FORMAT = "4"  # of the entries, and of the fingerprints inside them

# Settings that cannot change machine code. Any other counts, including those of releases to come.
_IDLE_PREFIXES = ("CUDA_", "DUMP_", "DEBUG_PRINT_", "CACHE_", "THREADING_LAYER", "_")
_IDLE_SETTINGS = {
    *("ANNOTATE", "CHROME_TRACE", "COLOR_SCHEME", "DEBUG", "DEBUG_CACHE", "DEBUG_FRONTEND", "DEBUG_TYPEINFER"),
    *("DEVELOPER_MODE", "DIFF_IR", "DISABLE_CUDA", "ENABLE_CUDASIM", "FORCE_CUDA_CC"),
    *("FUNCTION_CACHE_SIZE", "HIGHLIGHT_DUMPS", "HTML", "LLVM_PASS_TIMINGS"),
    *("NUMBA_DEFAULT_NUM_THREADS", "NUMBA_NUM_THREADS", "PARALLEL_DIAGNOSTICS", "SHOW_HELP", "TRACE"),
}
# Settings that ask Numba to report something about each compile, which a load could not.
_PRINTING_SETTINGS = (
    *("ANNOTATE", "DEBUG_ARRAY_OPT", "DEBUG_ARRAY_OPT_STATS", "DEBUG_FRONTEND", "DEBUG_INLINE_CLOSURE"),
    *("DEBUG_TYPEINFER", "DUMP_ASSEMBLY", "DUMP_BYTECODE", "DUMP_CFG", "DUMP_FUNC_OPT", "DUMP_IR", "DUMP_LLVM"),
    *("DUMP_OPTIMIZED", "DUMP_SSA", "HTML", "PARALLEL_DIAGNOSTICS"),
    *("CHROME_TRACE", "LLVM_PASS_TIMINGS", "TRACE"),
)
_PASSES = ("BEFORE", "AFTER", "WRAP")
_UNIQUE = re.compile("[0-9a-f]{7,}")  # an address, or a suffix that makes the name of a generated function unique
_LONGEST_TEXT = 60  # a longer value appears as its digest


class _Configuration(NamedTuple):
    all_values: list[Any]  # tells whether the rest is still good
    settings: dict[str, Any]
    parts: dict[str, str]
    digest: str


_last_configuration = _Configuration([], {}, {}, "")


def function_parts(graph: Graph, compiler: Any, options: dict[str, Any], signature: str) -> dict[str, str]:
    """A key is these and `toolchain_parts`."""
    function = compiler.py_func
    parts = {"function": name_of(function), "signature": signature, "code": summarise(function.__code__).digest}
    for name, value in frozen_references(function, object_mode=values.is_object_mode(options)).items():
        parts[values.part_name(name, value)] = text(graph, value)
    parts.update((f"option {name}", text(graph, value)) for name, value in options.items())
    if options.get("debug") or config.DEBUGINFO_DEFAULT:
        parts["source position"] = digest_of(function.__code__.co_filename, lines(function.__code__))
    if (target := target_extension.current_target()) != "cpu":  # it decides which overloads apply
        parts["target"] = target
    passes = [rewrite for rewrites in rewrite_registry.rewrites.values() for rewrite in rewrites]
    for extension in (*passes, values.pipeline_of(compiler)):
        if extension is not None and not is_toolchain(extension.__module__):
            parts[f"pipeline {name_of(extension)}"] = graph.digest((values.python, extension))
    for cls, model in datamodel.default_manager._handlers.items():
        if cls._is_internal and not is_toolchain(model.__module__):
            parts[f"model {cls.__name__}"] = graph.digest((values.python, model))
    return parts


def family(graph: Graph, compiler: Any, args: Any) -> str:
    """What a kernel's keys have in common while nobody edits it, whatever the program's data.

    The agent limits how many entries a family adds, so that a key which is new in every run does not fill the store.
    """
    code = graph.fingerprint((values.unit, compiler)).code + graph.fingerprint((values.constant, args)).code
    # The name of a literal or of an omitted argument's type has its value in it.
    names = [type(arg).__name__ if re.search("Literal|omitted", arg.name) else arg.name for arg in args]
    readable = _UNIQUE.sub("", " ".join([name_of(compiler.py_func), *names]))
    return digest_of(readable, str(code), *toolchain_parts().values())


def hold_data(args: tuple[Any, ...]) -> bool:
    """Whether argument types may differ with the program's data: one holds a literal value, a function or a class."""
    return any(re.search("Literal", arg.name) or ADDRESS.search(arg.name) for arg in args)


def printing_setting() -> str:
    """The name of a setting that needs a real compile to take effect, if one is on."""
    settings = vars(config)
    names = [name for name in _PRINTING_SETTINGS if settings.get(name)]
    names += [f"DEBUG_PRINT_{when}" for when in _PASSES if settings.get(f"DEBUG_PRINT_{when}", "none") != "none"]
    return f"NUMBA_{names[0]}" if names else ""


def toolchain_parts() -> dict[str, str]:
    return {**_configuration().parts, **_versions()}


def settings() -> dict[str, Any]:
    """The values in numba.config that can change machine code."""
    return _configuration().settings


def configuration_digest() -> str:
    return _configuration().digest


def _configuration() -> _Configuration:
    global _last_configuration
    present = vars(config)
    if list(present.values()) != _last_configuration.all_values:
        names = [name for name in present if name.isupper() and not name.startswith(_IDLE_PREFIXES)]
        counting = {name: present[name] for name in names if name not in _IDLE_SETTINGS}
        parts = {f"config {name}": _setting(value) for name, value in counting.items()}
        digest = digest_of(*map("=".join, sorted(parts.items())))
        _last_configuration = _Configuration(list(present.values()), counting, parts, digest)
    return _last_configuration


def signature_text(graph: Graph, args: tuple[Any, ...]) -> str:
    readable = f"({', '.join(map(_type_name, args))})"
    return readable if all(map(_is_plain, args)) else f"{readable} {graph.digest((values.constant, args))}"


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
