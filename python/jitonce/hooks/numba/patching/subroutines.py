"""Shares the small Python functions that Numba compiles while it lowers a kernel, such as the body of `argsort`.

They have no dispatcher and no cache, so a stand-in for both makes each of them an ordinary request for a helper.
"""

from __future__ import annotations

import functools
from types import FunctionType
from typing import Any

from numba.core import base, compiler, types
from numba.core.caching import NullCache
from numba.core.registry import cpu_target
from numba.core.targetconfig import ConfigStack

from ...barrier import Call
from ..keys.names import is_toolchain_function
from .request import Request, enter, keeps_helpers
from .wrapping import wraps

# With fastmath, these are all that a subroutine takes on from its caller's context, by Numba's `_make_subtarget`.
INHERITED = ("enable_debuginfo", "enable_boundscheck", "enable_nrt")


class Subroutine:
    def __init__(self, context: Any, function: FunctionType, local_types: dict[str, Any]) -> None:
        self.py_func, self.locals, self.cache = function, local_types, NullCache()
        caller = ConfigStack.top_or_none()
        self.targetoptions = {
            **{name: bool(getattr(context, name)) for name in INHERITED},
            "fastmath": sorted(getattr(context.fastmath, "flags", ())),
            "nrt": caller is not None and caller.is_set("nrt") and caller.nrt,
            "error_model": "python",
            "forceinline": False,
            "no_cpython_wrapper": True,
            "no_compile": True,
        }


def install() -> None:
    @wraps(base.BaseContext, "_compile_subroutine_no_cache", "builder impl sig locals flags")
    def compile_subroutine(call: Call, self: Any, builder: Any, impl: Any, sig: Any, **options: Any) -> Any:
        if options.get("flags") is not None or not _is_shared(self, impl, sig):
            return call(self, builder, impl, sig, **options)
        enter(call)
        subroutine = Subroutine(self, impl, options.get("locals") or {})
        request = Request(
            call, subroutine, sig, subroutine.targetoptions, functools.partial(_compile, self, subroutine)
        )
        request.replace_cache(subroutine, "cache")
        result = subroutine.cache.load_overload(sig, self)
        if result is None:
            result = call(self, builder, impl, sig, **options)
            subroutine.cache.save_overload(sig, result)
        else:
            self.active_code_library.add_linking_library(result.library)
        return result

    @wraps(compiler, "compile_internal", "targetctx library func args return_type flags locals")
    def keep_object_code(call: Call, typingctx: Any, targetctx: Any, library: Any, *args: Any, **more: Any) -> Any:
        if library is not None and not library._object_caching_enabled and not library._finalized:
            library.enable_object_caching()
        return call(typingctx, targetctx, library, *args, **more)


def _is_shared(context: Any, function: Any, signature: Any) -> bool:
    """An extension's subroutine may read anything through its globals, and another target's code is not ours to run."""
    usual = cpu_target.target_context
    return (
        keeps_helpers()
        and type(context) is type(usual)
        and context.codegen() is usual.codegen()
        and type(function) is FunctionType
        and is_toolchain_function(function)
        and all(isinstance(each, types.Type) for each in (signature.return_type, *signature.args))
    )


def _compile(context: Any, subroutine: Subroutine, function: FunctionType, args: Any, return_type: Any) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt = subroutine.targetoptions["nrt"]
    return compiler.compile_extra(
        context.typing_context, context, function, args, return_type, flags, subroutine.locals
    )
