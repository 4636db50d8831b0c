"""Fills in the trace of every compile, Numba's internal ones included."""

from __future__ import annotations

import functools
import sys
from types import SimpleNamespace
from typing import Any

from numba.core import base, codegen, compiler, pythonapi, serialize, types, typing
from numba.core.dispatcher import ObjModeLiftedWith
from numba.core.registry import cpu_target
from numba.core.typing.templates import _OverloadFunctionTemplate

from ...barrier import Call, catching, guard
from ..entries import live
from ..keys.extensions import ATTRIBUTES, index
from ..keys.names import is_toolchain, module_name
from ..keys.session import session
from ..tracing import answers, helpers, questions, trace, warned
from .request import enter
from .wrapping import sets, wraps

_FRAMES_PER_COMPILE = 40  # that the wrappers add, at most, to each level of nested compiles

_forgotten: list[Any] = []  # compiled code still points into these


def install() -> None:
    _watch_pipelines()
    _watch_questions()
    _watch_pickles()


def forget_earlier_compiles() -> None:
    """Have Numba compile its helpers again: those it has kept have no traces, and no unique symbols."""
    kept = [template._impl_cache for template in _OverloadFunctionTemplate.__subclasses__()]
    if any(kept):
        for cache in (*kept, cpu_target.target_context.cached_internal_func):
            _forgotten.append(dict(cache))
            cache.clear()


def begin_compile(call: Call) -> trace.Trace:
    """Trace until the call ends. Numba keeps the helpers of a compile that fails, so its answers are remembered too."""
    enter(call)
    index.update()
    call.defer(functools.partial(sys.setrecursionlimit, sys.getrecursionlimit()))
    sys.setrecursionlimit(sys.getrecursionlimit() + _FRAMES_PER_COMPILE)
    begun: list[trace.Trace] = []
    if not trace.stack:
        call.defer(lambda: _remember_answers(begun.pop()) if begun else None)  # once: an overload may call sys.exit
    begun.append(used := trace.begin(call))
    used.filters = warned.present_filters()
    return used


def _watch_pipelines() -> None:
    @wraps(compiler.CompilerBase, "_compile_core")
    def run_pipeline(call: Call, self: Any) -> Any:
        used = begin_compile(call)
        result = call(self)
        if getattr(result, "library", None) is not None:
            trace.attach(result.library, used)
        return result

    @wraps(codegen.CPUCodeLibrary, "add_linking_library", "library")
    def link(call: Call, self: Any, library: Any) -> None:
        call(self, library)
        if trace.stack:
            trace.stack[-1].link(library)

    @wraps(base.BaseContext, "compile_subroutine", "builder impl sig locals flags caching")
    def compile_helper(call: Call, self: Any, builder: Any, impl: Any, sig: Any, *args: Any, **keywords: Any) -> Any:
        is_kept = keywords.get("caching", True) and isinstance(self, type(cpu_target.target_context))
        if not is_kept or helpers.ignores_options(impl):
            return call(self, builder, impl, sig, *args, **keywords)
        name = helpers.name(self, impl, sig)
        context = helpers.context_for(name, self)
        result = call(context, builder, impl, sig, *args, **keywords)
        helpers.note(name, result.library, compiled_in=context, asked_in=self)
        return result


def _watch_questions() -> None:
    @wraps(types.BaseFunction, "get_call_type", "context args kws")
    def type_call(call: Call, self: Any, context: Any, args: Any, kws: Any) -> Any:
        ask_call(self.typing_key, args, kws)
        return call(self, context, args, kws)

    @wraps(typing.BaseContext, "_resolve_builtin_function_type", "func args kws")
    def type_operation(call: Call, self: Any, func: Any, args: Any, kws: Any) -> Any:
        if not isinstance(func, types.Type):
            ask_call(func, args, kws)
        return call(self, func, args, kws)

    @wraps(typing.BaseContext, "find_matching_getattr_template", "typ attr")
    def type_attribute(call: Call, self: Any, typ: Any, attr: str) -> Any:
        _ask(ATTRIBUTES, (typ, attr))
        return call(self, typ, attr)

    @wraps(typing.BaseContext, "resolve_setattr", "target attr value")
    def type_assignment(call: Call, self: Any, target: Any, attr: str, value: Any) -> Any:
        _ask(ATTRIBUTES, (target, attr))
        return call(self, target, attr, value)

    @wraps(typing.BaseContext, "resolve_module_constants", "typ attr")
    def type_module_attribute(call: Call, self: Any, typ: Any, attr: str) -> Any:
        if trace.stack and not is_toolchain(typ.pymod.__name__):
            trace.stack[-1].attributes.add((module_name(typ.pymod.__name__), attr))
        return call(self, typ, attr)

    @wraps(base.OverloadSelector, "find", "sig")
    def lower(call: Call, self: Any, sig: Any) -> Any:
        _ask(self, sig)
        return call(self, sig)


def _watch_pickles() -> None:
    """Only pythonapi puts pickles into machine code, so it alone gets another `serialize`."""

    def can_pickle(call: Call, value: Any) -> Any:
        return (isinstance(value, ObjModeLiftedWith) and live.is_usable()) or call(value)

    members = {**vars(serialize), "dumps": guard("numba", serialize.dumps, live.dumps_for_machine_code)}
    for name in members.keys() & {"is_serializable", "is_serialiable"}:  # older releases misspell it
        members[name] = guard("numba", members[name], can_pickle)
    sets(pythonapi, "serialize", SimpleNamespace(**members))


def ask_call(function: Any, args: Any, kws: Any) -> None:
    named = dict(kws or ())
    _ask(function, (*args, *named.values()), tuple(named))


def _ask(subject: Any, args: Any, keywords: tuple[str, ...] = ()) -> None:
    if trace.stack and trace.stack[-1].ask(subject, args, keywords) and id(subject) in index.by_subject:
        with catching(Exception):  # it is raised again, and reported, when the kernel is stored
            answers.look_before_use(subject, tuple(args))


def _remember_answers(used: trace.Trace) -> None:
    """This code may not be stored itself, but a later caller may, after the extensions in it have changed."""
    with catching(Exception) as static:
        session.look_again()
        answers.check_unchanged(used)
    failure = None
    with catching(Exception) as asked:
        if index.extensions:
            failure = answers.remember(questions.tabulate(used, index.by_topic))
    if (error := static.error or asked.error or failure) is not None:
        used.refuse(str(error))
