"""Wraps the three places where Numba consults its cache, so that each call gets a Lookup of its own."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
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
from ..client import Uncachable
from . import callees, keys, marks, memos, trace, values
from .extensions import index
from .graph import Graph
from .lookup import Lookup, reason
from .names import is_toolchain_function, name_of
from .patching import wraps
from .session import session

_recompiling: list[Any] = []


def install() -> None:
    @wraps(Dispatcher, "compile", "sig")
    def compile_function(original: Any, self: Any, sig: Any) -> Any:
        if self.targetctx is not cpu_target.target_context or not self._can_compile:
            return original(self, sig)
        with global_compiler_lock, session:
            request = Request(self, sig, self.targetoptions)
            if request.args in self.overloads:
                request.reuse(self.overloads[request.args])
                return original(self, sig)
            with request.inheriting(), request.caching(self, "_cache"):
                entry_point = original(self, sig)
            request.finish(self.overloads.get(request.args))
            return entry_point

    @wraps(Dispatcher, "recompile")
    def recompile(original: Any, self: Any) -> None:
        with global_compiler_lock, _replacing(self, "_cache", NullCache() if client.handles("numba") else self._cache):
            callees.forget(self)
            _recompiling.append(self)
            try:
                original(self)
            finally:
                _recompiling.pop()

    @wraps(UFuncDispatcher, "_compile_core", "sig flags locals")
    def compile_ufunc(original: Any, self: Any, sig: Any, flags: Any, locals: Any) -> Any:
        with global_compiler_lock, session:
            options = {name: value for name, value in flags.values().items() if flags.is_set(name)}
            # Under another compile, as when that imports a module, fastmath counts as set even if it is off.
            options.update(fastmath=sorted(flags.fastmath.flags), forceobj=flags.force_pyobject, locals=locals)
            # A gufunc's kernel must return nothing. Its source may leave that unsaid, but its pickle does not.
            args, returns = sigutils.normalize_signature(sig)
            request = Request(self, tuple(args) if returns == types.void else sig, options)
            with request.caching(self, "cache"):
                result = original(self, sig, flags, locals)
            request.finish(result)
            return result

    @wraps(CFunc, "compile")
    def compile_cfunc(original: Any, self: Any) -> None:
        with global_compiler_lock, session:
            request = Request(self._compiler, self._sig, {**self._compiler.targetoptions, "cfunc": True})
            with request.inheriting(), request.caching(self, "_cache"):
                original(self)


class Request:
    """One signature of one function, about to be compiled or loaded."""

    def __init__(self, compiler: Any, signature: Any, options: dict[str, Any]) -> None:
        args, self._return_type = sigutils.normalize_signature(signature)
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

    @contextlib.contextmanager
    def inheriting(self) -> Iterator[None]:
        """Had its first caller been compiled and not loaded, the function would have taken that caller's options."""
        self._prepare()
        earlier = callees.known(self._compiler, self._signature)
        if earlier is None or earlier.state[3] == self._inherited:
            yield
        else:
            self._inherited = earlier.state[3]
            with ConfigStack().enter(callees.as_flags(self._inherited)):
                yield

    @contextlib.contextmanager
    def caching(self, owner: Any, attribute: str) -> Iterator[None]:
        self._prepare()
        marked = marks.is_marked(owner, marks.own_cache(getattr(owner, attribute)))
        wanted = marked or (not self._is_helper() and client.handles("numba") and client.setting("numba") == "all")
        if wanted and client.handles("numba") and not marks.keeps_own_cache(self._function):
            lookup = Lookup(self._function, self.args, self._parts)
            with lookup, _replacing(owner, attribute, lookup):
                yield
        else:
            yield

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
            with contextlib.suppress(Exception):  # a compile does this too, and will raise it
                config.reload_config()
            cpu_target.target_context.refresh()
        index.update()
        if is_toolchain_function(self._function):
            return
        if marks.keeps_own_cache(self._function):
            self._refusal = f"it calls {name_of(self._function)}, which PyTensor caches"
            return
        try:
            digest = session.digest(self._compiler)
            if not self._is_helper() or session.referenced(digest):
                self._signature = keys.signature_text(session.graph, self.args)
                self._state = (digest, keys.configuration_digest(), self._returns(session.graph), ())
        except Exception as error:
            self._refusal = f"it calls {name_of(self._function)}, and {reason(error)}"

    def _returns(self, graph: Graph) -> str:
        return "" if self._return_type is None else f" -> {keys.signature_text(graph, [self._return_type])}"

    def _parts(self, graph: Graph) -> dict[str, str]:
        if index.failure:
            raise Uncachable(index.failure)
        if self._compiler in _recompiling:
            raise Uncachable("the program called recompile()")
        memos.recall(graph, self._compiler)
        options = {**values.as_given(self._options), **dict(self._inherited)}
        if self._compiler.locals:
            options["locals"] = self._compiler.locals
        signature = keys.signature_text(graph, self.args) + self._returns(graph)
        return keys.function_parts(graph, self._compiler, options, signature)


@contextlib.contextmanager
def _replacing(owner: Any, attribute: str, cache: Any) -> Iterator[None]:
    previous = getattr(owner, attribute)
    if cache is not previous:
        cache.replaces = marks.own_cache(previous)
    setattr(owner, attribute, cache)
    try:
        yield
    finally:
        setattr(owner, attribute, previous)
