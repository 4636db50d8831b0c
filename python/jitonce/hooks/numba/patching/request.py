"""One signature of one function, from the moment that Numba is asked for it until it has been compiled or loaded."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

from numba.core import config, event, sigutils
from numba.core.caching import NullCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.targetconfig import ConfigStack
from numba.np.ufunc.ufuncbuilder import UFuncDispatcher

from ... import client, load
from ...barrier import Call, calls, catching, for_program, guard
from ...client import Uncachable
from ..entries import frozen_helpers, live
from ..entries.loaded import LoadedResult
from ..entries.lookup import Companion, Lookup, bypass, reason
from ..keys import memos, parts, pointers, values
from ..keys.bytecode import summarise
from ..keys.extensions import index
from ..keys.graph import Edge, Graph
from ..keys.names import is_toolchain, is_toolchain_function, name_of
from ..keys.session import session
from ..tracing import callees, recursion, trace, warned
from . import marks


def enter(call: Call) -> None:
    """Every hook that may lead to a compile begins with this."""
    call.enter(global_compiler_lock)
    if not session.is_open:
        frozen_helpers.catch_up()
    if session.join(call):
        warned.listen(call)


def keeps_helpers() -> bool:
    """Mode `marked` keeps only those that are compiled for a function that it caches."""
    is_wanted = session.is_caching or client.setting("numba") == "all"
    return is_wanted and client.handles("numba") and client.setting("mode") != "nocache"


class Request:
    """`compiler` is a Dispatcher, a UFuncDispatcher, the compiler of a cfunc, or a subroutine.

    `compile_uncached` takes a function, its argument types and its return type. It must not hold a Dispatcher, or the
    dispatcher's own results would keep it alive.
    """

    def __init__(
        self, call: Call, compiler: Any, signature: Any, options: dict[str, Any], compile_uncached: Callable[..., Any]
    ) -> None:
        args, return_type = for_program(sigutils.normalize_signature, signature)
        self.args, self.function = tuple(args), compiler.py_func
        self.is_marked = self.is_helper = False
        self.is_in_loaded_caller = False  # see follow_loaded_caller
        self.earlier_key = b""
        self._call, self._compiler, self._options, self._compile_uncached = call, compiler, options, compile_uncached
        self._return_type, self._declared = return_type, () if return_type is None else (return_type,)
        self._inherited = self._natural = callees.inherited(compiler)
        self._signature = self._refusal = ""
        self._caller = _kind_of_caller()
        self._state: callees.State | None = None
        self._earlier: callees.Version | None = None
        self._unless_loaded: client.Ticket | None = None
        self._numbers_given = pointers.numbers_given()
        self._fingerprint()

    def follow_loaded_caller(self) -> None:
        """Get the version of this function that is inside a kernel which was loaded earlier, if there is one.

        Had that caller been compiled, Numba would have compiled this function then, and would now reuse it. So this
        request must give that same version: with the caller's options, and the settings and globals of that time.
        """
        self._earlier = earlier = callees.known(self._compiler, self._signature)
        if earlier is None or not earlier.is_promised or self._state is None:
            return
        self.is_in_loaded_caller = True
        _configure(self._call, earlier.settings)
        self._state = self._state._replace(configuration=parts.configuration_digest())
        if earlier.state.inherited != self._inherited:
            self._inherited = earlier.state.inherited
            self._call.enter(callees.as_caller(self._inherited))
        if earlier.state.function != self._state.function and earlier.state.configuration == self._state.configuration:
            self.earlier_key = earlier.key  # the old globals are gone, but the entry that was made with them is not

    def replace_cache(self, owner: Any, attribute: str) -> None:
        """Put a Lookup in the place of the function's cache for this compile, if it is to be shared."""
        self.is_marked = marks.is_marked(owner, marks.own_cache(getattr(owner, attribute)))
        if not client.handles("numba"):
            return
        if marks.keeps_own_cache(self.function):
            self._call.replace(live.destination, "foreign", True)
            self._unless_loaded = bypass(self._call, self, "PyTensor keeps it in a cache of its own")
            return
        if self.is_in_loaded_caller and self._earlier is not None and self._earlier.inner is not None:
            self._earlier.inner.library.compile_again = self.way_to_compile_again()
            cache = Companion(self._earlier.inner)
            cache.replaces = marks.own_cache(getattr(owner, attribute))
            self._call.replace(owner, attribute, cache)
            return
        self.is_helper = not self.is_marked and self._is_only_for_callers()
        if keeps_helpers() if self.is_helper else self.is_marked or client.setting("numba") == "all":
            if why := self._why_it_must_compile():
                bypass(self._call, self, why)
            cache = NullCache() if why else Lookup(self._call, self)
            cache.replaces = marks.own_cache(getattr(owner, attribute))
            self._call.replace(owner, attribute, cache)
            self._call.replace(session, "is_caching", True)
        else:
            is_inside = session.is_caching  # of a function with cache=True, whose entry will have this one's code
            bypass(self._call, self, "it is stored as a part of its caller" if is_inside else "it lacks cache=True")

    def finish(self, result: Any) -> None:
        """Note which version of the function its callers will get."""
        if self._unless_loaded is not None and getattr(result, "metadata", None) is None:  # Numba's cache drops that
            self._unless_loaded.skip()
        used = trace.of(result.library) if result is not None else None
        if used is None:
            return
        used.refuse(self._refusal)
        if self._state is not None:
            state = self._state._replace(inherited=self._inherited)
            earlier, inner = self._earlier, None
            if recursion.is_inner(used):
                state, inner = state._replace(returns=state.returns + recursion.INNER), result
            elif earlier is not None and earlier.inner is result:
                state, inner = earlier.state, result
            elif earlier is not None and self.earlier_key and isinstance(result, LoadedResult):
                state = earlier.state
                if not trace.stack:
                    pointers.take_back_numbers(self._numbers_given)
            types = (self.args, self._return_type)
            used.version = callees.remember(
                self._compiler, self._signature, state, used.key, types, is_promised=False, inner=inner
            )
            is_natural = self._inherited == self._natural and (inner is None or not isinstance(inner, LoadedResult))
            used.callees[id(used.version)] = callees.Use(used.version, is_natural)
        recursion.note_finished(result, used)
        if trace.stack:
            trace.stack[-1].absorb_again(used)

    def parts(self, graph: Graph) -> dict[str, str]:
        if index.failure:
            raise Uncachable(index.failure)
        if not graph.knows((values.unit, self._compiler)):
            memos.recall(graph, self._compiler)
        options = {**dict(self._inherited), **values.as_given(self._options)}
        if self._compiler.locals:
            options["locals"] = values.declared_locals(self._compiler.locals)
        signature = parts.signature_text(graph, self.args) + self._returns(graph)
        found = parts.function_parts(graph, self._compiler, options, signature)
        return {**found, "caller": self._caller} if self.is_helper else found

    def family(self) -> str:
        """Empty for a function with cache=True, of which the program wants every variant kept.

        So it is for one of Numba's helpers if no data of the program's can reach it, which saves the store a record.
        """
        is_fixed = self.is_helper and is_toolchain_function(self.function) and not parts.hold_data(self.args)
        return "" if self.is_marked or is_fixed else parts.family(session.graph, self._compiler, self.args)

    def roots(self) -> dict[str, Edge]:
        """Where the part of the graph begins that the key covers."""
        return {
            "function": (values.unit, self._compiler),
            "arguments": (values.constant, self.args),
            "result": (values.constant, self._declared),
        }

    def way_to_compile_again(self) -> Callable[[], Any]:
        """For inspection, by which time the program may have changed its globals or numba.config."""
        function = _with_present_globals(self.function)
        compile_it = functools.partial(self._compile_uncached, function, self.args, self._return_type)
        return functools.partial(_compile_again, compile_it, self._inherited, parts.settings())

    def recipe(self, used: trace.Trace) -> client.Recipe | None:
        found: client.Recipe | None = None
        with catching(Exception):  # the entry matters more than its recipe
            write = load("numba.recipes.writing").write  # a process that only loads is spared this import
            found = write(self._compiler, (self.args, self._return_type), self._inherited, used)
        return found

    def _is_overload(self) -> bool:
        """Python cannot call the implementation of an overload, or a subroutine."""
        return not isinstance(self._compiler, UFuncDispatcher) and bool(self._options.get("no_cpython_wrapper"))

    def _is_only_for_callers(self) -> bool:
        """Numba also makes ordinary jitted functions for use inside its overloads."""
        return self._is_overload() or (bool(trace.stack) and is_toolchain_function(self.function))

    def _why_it_must_compile(self) -> str:
        if any(call.state is self._compiler for call in calls()):
            return "the program called recompile()"
        pipeline = values.pipeline_of(self._compiler)
        if not self.is_marked and pipeline is not None and not is_toolchain(pipeline.__module__):
            return f"it has no cache=True, and its pipeline {name_of(pipeline)} may do more than compile"
        return f"{name} is set" if (name := parts.printing_setting()) else ""

    def _fingerprint(self) -> None:
        """Do so even if the function is not to be cached: a caller may be."""
        if not trace.stack:
            with catching(Exception):  # a compile does this too, and will raise it
                config.reload_config()
            cpu_target.target_context.refresh()
        index.update()
        if is_toolchain_function(self.function):
            return
        if marks.keeps_own_cache(self.function):
            self._refusal = f"it calls {name_of(self.function)}, which PyTensor caches"
            return
        with catching(Exception) as caught:
            digest = session.digest(self._compiler)
            if not self._is_overload() or session.graph.knows((values.constant, self._compiler)):
                self._signature = parts.signature_text(session.graph, self.args)
                self._state = callees.State(digest, parts.configuration_digest(), self._returns(session.graph), ())
        if caught.error is not None:
            self._refusal = f"it calls {name_of(self.function)}, and {reason(caught.error, self.function)}"

    def _returns(self, graph: Graph) -> str:
        return f" -> {parts.signature_text(graph, self._declared)}" if self._declared else ""


def _kind_of_caller() -> str:
    """Numba compiles a helper once for each set of flags that its callers have, and these kinds never share one."""
    flags = ConfigStack.top_or_none()
    if flags is None or not flags.no_cpython_wrapper:
        return "kernel"
    return "subroutine" if flags.no_compile else "helper"


def _configure(call: Call, settings: dict[str, Any]) -> None:
    """Put earlier values back in numba.config until the call ends."""
    for name, value in settings.items():
        if getattr(config, name, value) != value:
            call.replace(config, name, value)


def _with_present_globals(function: Any) -> Any:
    names = ("__name__", "__builtins__", *(chain[0] for chain in summarise(function.__code__).globals))
    present = {name: function.__globals__[name] for name in names if name in function.__globals__}
    copy = FunctionType(function.__code__, present, function.__name__, function.__defaults__, function.__closure__)
    copy.__qualname__, copy.__module__, copy.__kwdefaults__ = (
        function.__qualname__,
        function.__module__,
        function.__kwdefaults__,
    )
    return copy


def _compile_for_inspection(
    call: Call, compile_it: Callable[[], Any], inherited: callees.Inherited, settings: dict[str, Any]
) -> Any:
    timers: dict[str, float] = {}  # Dispatcher.compile would put these in the metadata
    for lock in ("compiler_lock", "llvm_lock"):
        call.enter(event.install_timer(f"numba:{lock}", functools.partial(timers.__setitem__, lock)))
    enter(call)
    _configure(call, settings)
    call.enter(callees.as_caller(inherited))
    result = warned.quietly(call, compile_it, inherited, settings)
    result.metadata["timers"] = timers
    return result


_compile_again = guard("numba", lambda compile_it, *_: compile_it(), _compile_for_inspection)
