"""Fills in the trace of every compile, Numba's internal ones included."""

from __future__ import annotations

import functools
import sys
from typing import Any

from numba.core import base, codegen, compiler, dispatcher, ir, types, typing
from numba.core.registry import cpu_target
from numba.core.typing.templates import _OverloadFunctionTemplate

from ..barrier import Call, catching
from ..client import Uncachable
from . import answers, contents, object_mode, questions, trace
from .extensions import ATTRIBUTES, index
from .patching import wraps
from .session import session

_FRAMES_PER_COMPILE = 32  # that the wrappers add, at most, to each level of nested compiles

_forgotten: list[Any] = []  # compiled code still points into these


def install() -> None:
    @wraps(compiler.CompilerBase, "_compile_core")
    def run_pipeline(call: Call, self: Any) -> Any:
        session.join(call)
        index.update()
        call.defer(functools.partial(sys.setrecursionlimit, sys.getrecursionlimit()))
        sys.setrecursionlimit(sys.getrecursionlimit() + _FRAMES_PER_COMPILE)
        used = trace.begin(call)
        result = call(self)
        trace.end(used)
        if getattr(result, "library", None) is not None:
            trace.attach(result.library, used)
        if not trace.stack:
            _remember_answers(used)
        return result

    @wraps(codegen.CPUCodeLibrary, "add_linking_library", "library")
    def link(original: Any, self: Any, library: Any) -> None:
        original(self, library)
        if trace.stack:
            trace.stack[-1].link(library)

    @wraps(dispatcher.ObjModeLiftedWith, "__init__")
    def lift(original: Any, self: Any, *args: Any, **keywords: Any) -> None:
        original(self, *args, **keywords)
        loads = contents.loads_of(self.func_ir)
        closure = [(f"closure {load.name}", load.value) for load in loads if isinstance(load, ir.FreeVar)]
        try:
            object_mode.check(self.py_func.__module__, closure)
        except Uncachable as error:
            for used in trace.stack[-1:]:
                used.refusal = used.refusal or str(error)

    @wraps(types.BaseFunction, "get_call_type", "context args kws")
    def type_call(original: Any, self: Any, context: Any, args: Any, kws: Any) -> Any:
        _ask_call(self.typing_key, args, kws)
        return original(self, context, args, kws)

    @wraps(typing.BaseContext, "_resolve_builtin_function_type", "func args kws")
    def type_operation(original: Any, self: Any, func: Any, args: Any, kws: Any) -> Any:
        if not isinstance(func, types.Type):
            _ask_call(func, args, kws)
        return original(self, func, args, kws)

    @wraps(typing.BaseContext, "find_matching_getattr_template", "typ attr")
    def type_attribute(original: Any, self: Any, typ: Any, attr: str) -> Any:
        _ask(ATTRIBUTES, (typ, attr))
        return original(self, typ, attr)

    @wraps(typing.BaseContext, "resolve_setattr", "target attr value")
    def type_assignment(original: Any, self: Any, target: Any, attr: str, value: Any) -> Any:
        _ask(ATTRIBUTES, (target, attr))
        return original(self, target, attr, value)

    @wraps(base.OverloadSelector, "find", "sig")
    def lower(original: Any, self: Any, sig: Any) -> Any:
        _ask(self, sig)
        return original(self, sig)


def forget_earlier_compiles() -> None:
    """Have Numba compile its helpers again: those it has kept have no traces, and no unique symbols."""
    kept = [template._impl_cache for template in _OverloadFunctionTemplate.__subclasses__()]
    if any(kept):
        for cache in (*kept, cpu_target.target_context.cached_internal_func):
            _forgotten.append(dict(cache))
            cache.clear()


def _ask_call(function: Any, args: Any, kws: Any) -> None:
    named = dict(kws or ())
    _ask(function, (*args, *named.values()), tuple(named))


def _ask(subject: Any, args: Any, keywords: tuple[str, ...] = ()) -> None:
    if trace.stack and trace.stack[-1].ask(subject, args, keywords) and id(subject) in index.by_subject:
        with catching(Exception):  # it is raised again, and reported, when the kernel is stored
            answers.look_before_use(subject, tuple(args))


def _remember_answers(used: trace.Trace) -> None:
    """This code may not be stored itself, but a later caller may, after the extensions in it have changed."""
    with catching(Exception) as caught:
        session.look_again()
        answers.check_unchanged(used)
        if index.extensions:
            answers.fingerprints(questions.tabulate(used, answers.topics()))
    if caught.error is not None:
        used.refusal = used.refusal or str(caught.error)
