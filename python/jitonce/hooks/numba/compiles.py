"""Wraps the three places where Numba consults its cache, so that each call gets a Lookup of its own."""

from __future__ import annotations

from typing import Any

from numba.core import config, sigutils, types
from numba.core.caching import NullCache
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target
from numba.core.targetconfig import ConfigStack
from numba.np.ufunc.ufuncbuilder import UFuncDispatcher

from .. import client
from ..barrier import Call, calls, catching, for_program
from ..client import Uncachable
from . import callees, keys, marks, memos, trace, values
from .extensions import index
from .graph import Graph
from .lookup import Lookup, reason
from .names import is_toolchain_function, name_of
from .patching import wraps
from .session import session


def install() -> None:
    @wraps(Dispatcher, "compile", "sig")
    def compile_function(call: Call, self: Any, sig: Any) -> Any:
        if self.targetctx is not cpu_target.target_context or not self._can_compile:
            return call(self, sig)
        session.join(call)
        request = Request(call, self, sig, self.targetoptions)
        if request.args in self.overloads:
            request.reuse(self.overloads[request.args])
            return call(self, sig)
        request.inherit()
        request.cache(self, "_cache")
        entry_point = call(self, sig)
        request.finish(self.overloads.get(request.args))
        return entry_point

    @wraps(Dispatcher, "recompile")
    def recompile(call: Call, self: Any) -> None:
        call.enter(global_compiler_lock)
        if client.handles("numba"):
            _replace_cache(call, self, "_cache", NullCache())
        callees.forget(self)
        call.state = self  # Request._parts looks for this
        call(self)

    @wraps(UFuncDispatcher, "_compile_core", "sig flags locals")
    def compile_ufunc(call: Call, self: Any, sig: Any, flags: Any, locals: Any) -> Any:
        session.join(call)
        options = {name: value for name, value in flags.values().items() if flags.is_set(name)}
        # Under another compile, as when that imports a module, fastmath counts as set even if it is off.
        options.update(fastmath=sorted(flags.fastmath.flags), forceobj=flags.force_pyobject, locals=locals)
        # A gufunc's kernel must return nothing. Its source may leave that unsaid, but its pickle does not.
        args, returns = for_program(sigutils.normalize_signature, sig)
        request = Request(call, self, tuple(args) if returns == types.void else sig, options)
        request.cache(self, "cache")
        result = call(self, sig, flags, locals)
        request.finish(result)
        return result

    @wraps(CFunc, "compile")
    def compile_cfunc(call: Call, self: Any) -> None:
        session.join(call)
        request = Request(call, self._compiler, self._sig, {**self._compiler.targetoptions, "cfunc": True})
        request.inherit()
        request.cache(self, "_cache")
        call(self)


class Request:
    """One signature of one function, about to be compiled or loaded."""

    def __init__(self, call: Call, compiler: Any, signature: Any, options: dict[str, Any]) -> None:
        self._call = call
        args, self._return_type = for_program(sigutils.normalize_signature, signature)
        self.args = tuple(args)
        self._compiler, self._options, self._function = compiler, options, compiler.py_func
        self._inherited = self._natural = callees.inherited(options)
        self._signature = self._refusal = ""
        self._state: callees.State | None = None

    def reuse(self, result: Any) -> None:
        """The function has been compiled already, perhaps not as this caller would have had it."""
        used = trace.of(result.library)
        if trace.stack and used is not None:
            if used.version is not None:
                natural = used.version.state[2:] == ("", self._natural)
                trace.stack[-1].callees.setdefault(id(used.version), callees.Use(used.version, natural))
            trace.stack[-1].absorb(used)

    def inherit(self) -> None:
        """Had its first caller been compiled and not loaded, the function would have taken that caller's options."""
        self._prepare()
        earlier = callees.known(self._compiler, self._signature)
        if earlier is not None and earlier.state[3] != self._inherited:
            self._inherited = earlier.state[3]
            self._call.enter(ConfigStack().enter(callees.as_flags(self._inherited)))

    def cache(self, owner: Any, attribute: str) -> None:
        """Put a Lookup in the place of the function's cache for this compile, if it is to be shared."""
        self._prepare()
        marked = marks.is_marked(owner, marks.own_cache(getattr(owner, attribute)))
        wanted = marked or (not self._is_helper() and client.handles("numba") and client.setting("numba") == "all")
        if wanted and client.handles("numba") and not marks.keeps_own_cache(self._function):
            _replace_cache(self._call, owner, attribute, Lookup(self._call, self._function, self.args, self._parts))

    def finish(self, result: Any) -> None:
        used = trace.of(result.library) if result is not None else None
        if used is None:
            return
        used.refusal = used.refusal or self._refusal
        if self._state is not None:
            used.version = callees.remember(self._compiler, self._signature, (*self._state[:3], self._inherited))
            used.callees[id(used.version)] = callees.Use(used.version, self._inherited == self._natural)
        if trace.stack:
            trace.stack[-1].adopt(used)

    def _is_helper(self) -> bool:
        """The implementation of an overload is only ever part of its callers."""
        return isinstance(self._compiler, Dispatcher) and bool(self._options.get("no_cpython_wrapper"))

    def _prepare(self) -> None:
        """Fingerprint the function even if it is not to be cached: a caller may be."""
        if self._signature or self._refusal:
            return
        if not trace.stack:
            with catching(Exception):  # a compile does this too, and will raise it
                config.reload_config()
            cpu_target.target_context.refresh()
        index.update()
        if is_toolchain_function(self._function):
            return
        if marks.keeps_own_cache(self._function):
            self._refusal = f"it calls {name_of(self._function)}, which PyTensor caches"
            return
        with catching(Exception) as caught:
            digest = session.digest(self._compiler)
            if not self._is_helper() or session.referenced(digest):
                self._signature = keys.signature_text(session.graph, self.args)
                self._state = (digest, keys.configuration_digest(), self._returns(session.graph), ())
        if caught.error is not None:
            self._refusal = f"it calls {name_of(self._function)}, and {reason(caught.error)}"

    def _returns(self, graph: Graph) -> str:
        return "" if self._return_type is None else f" -> {keys.signature_text(graph, [self._return_type])}"

    def _parts(self, graph: Graph) -> dict[str, str]:
        if index.failure:
            raise Uncachable(index.failure)
        if any(call.state is self._compiler for call in calls()):
            raise Uncachable("the program called recompile()")
        memos.recall(graph, self._compiler)
        options = {**values.as_given(self._options), **dict(self._inherited)}
        if self._compiler.locals:
            options["locals"] = self._compiler.locals
        signature = keys.signature_text(graph, self.args) + self._returns(graph)
        return keys.function_parts(graph, self._compiler, options, signature)


def _replace_cache(call: Call, owner: Any, attribute: str, cache: Any) -> None:
    cache.replaces = marks.own_cache(getattr(owner, attribute))
    call.replace(owner, attribute, cache)
