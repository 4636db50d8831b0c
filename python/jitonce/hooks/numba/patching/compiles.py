"""Wraps the three places where Numba consults its cache, so that each call gets a Request of its own."""

from __future__ import annotations

import copy
import functools
from typing import Any

from numba.core import compiler, sigutils, types
from numba.core.caching import NullCache
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target
from numba.np.ufunc.dufunc import DUFunc
from numba.np.ufunc.gufunc import GUFunc
from numba.np.ufunc.ufuncbuilder import UFuncDispatcher

from ... import client
from ...barrier import Call, for_program
from ..entries import signatures
from ..keys.values import dispatcher_of
from ..tracing import callees, warned
from . import marks
from .request import Request, enter
from .wrapping import wraps


def install() -> None:
    @wraps(Dispatcher, "compile", "sig")
    def compile_function(call: Call, self: Any, sig: Any) -> Any:
        if self.targetctx is not cpu_target.target_context or not self._can_compile:
            return call(self, sig)
        call.enter(global_compiler_lock)
        present = self.overloads.get(tuple(for_program(sigutils.normalize_signature, sig)[0]))
        if present is not None:
            callees.reuse(self, present)
            return call(self, sig)
        enter(call)
        request = Request(call, self, sig, self.targetoptions, functools.partial(_compile_with, self._compiler))
        request.follow_loaded_caller()
        request.replace_cache(self, "_cache")
        # The load of a caller has already shown the warnings of the callees in it.
        entry_point = warned.quietly(call, self, sig) if request.is_in_loaded_caller else call(self, sig)
        request.finish(self.overloads.get(request.args))
        return entry_point

    @wraps(Dispatcher, "recompile")
    def recompile(call: Call, self: Any) -> None:
        call.enter(global_compiler_lock)
        signatures.keep_promises(self)
        if client.handles("numba"):
            cache = NullCache()
            cache.replaces = marks.own_cache(self._cache)
            call.replace(self, "_cache", cache)
        callees.forget(self)
        call.state = self  # a Request looks for this
        call(self)

    @wraps(UFuncDispatcher, "_compile_core", "sig flags locals")
    def compile_ufunc(call: Call, self: Any, sig: Any, flags: Any, locals: Any) -> Any:
        enter(call)
        options = {name: value for name, value in flags.values().items() if flags.is_set(name)}
        # Under another compile, as when that imports a module, fastmath counts as set even if it is off.
        options.update(fastmath=sorted(flags.fastmath.flags), forceobj=flags.force_pyobject, locals=dict(locals))
        # A gufunc's kernel must return nothing. Its source may leave that unsaid, but its pickle does not.
        args, returns = for_program(sigutils.normalize_signature, sig)
        contexts = (cpu_target.typing_context, cpu_target.target_context)
        uncached = functools.partial(compiler.compile_extra, *contexts, flags=flags, locals=locals)
        request = Request(call, self, tuple(args) if returns == types.void else sig, options, uncached)
        request.replace_cache(self, "cache")
        result = call(self, sig, flags, locals)
        request.finish(result)
        return result

    def find_loop(call: Call, self: Any, *args: Any) -> Any:
        signature, result = call(self, *args)
        if result is not None and global_compiler_lock.is_locked():  # by this thread
            callees.reuse(dispatcher_of(self), result)
        return signature, result

    for ufunc in (DUFunc, GUFunc):
        if hasattr(ufunc, "find_ewise_function"):  # before Numba 0.60, compiled code cannot call a gufunc
            wraps(ufunc, "find_ewise_function")(find_loop)

    @wraps(CFunc, "compile")
    def compile_cfunc(call: Call, self: Any) -> None:
        enter(call)
        options = {**self._compiler.targetoptions, "cfunc": True}
        Request(
            call, self._compiler, self._sig, options, functools.partial(_compile_with, self._compiler)
        ).replace_cache(self, "_cache")
        call(self)


def _compile_with(function_compiler: Any, function: Any, args: Any, return_type: Any) -> Any:
    """Compile a function with the options of another, past every cache."""
    other = copy.copy(function_compiler)
    other.py_func = function
    return other.compile(args, return_type)
