"""Asks Numba for the compile that a recipe describes. Only a worker imports this; worker.py says what it must offer."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import itertools
import marshal
import weakref
from types import CellType, FunctionType, ModuleType
from typing import Any

from numba.core import sigutils
from numba.core.compiler import Flags
from numba.core.compiler_lock import global_compiler_lock
from numba.core.cpu_options import FastMathOptions
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target
from numba.core.targetconfig import ConfigStack
from numba.core.types import Omitted
from numba.core.typing.templates import _OverloadFunctionTemplate
from numba.np.ufunc.dufunc import DUFunc
from numba.np.ufunc.gufunc import GUFunc

from ... import barrier, worker
from ...worker import Outdated
from ..keys import values
from ..keys.names import attribute, name_of
from ..keys.session import session
from ..keys.values import dispatcher_of
from ..patching import births, subroutines, watch
from ..tracing import callees, helpers
from . import deferring, spelling, writing

_ufuncs: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()  # by the id of its dispatcher
_templates: dict[tuple[str, str], dict[Any, None]] = {}


def install(_: ModuleType) -> None:
    def note_ufunc(call: barrier.Call, self: Any, /, *args: Any, **keywords: Any) -> None:
        call(self, *args, **keywords)
        _ufuncs[id(dispatcher_of(self))] = self

    for kind in (DUFunc, GUFunc):
        barrier.wraps("numba", kind, "__init__")(note_ufunc)
    if worker.defers:
        deferring.install()
    for premise in worker.premises:
        with contextlib.suppress(Exception):  # another runtime's, or another release's
            name, (fastmath, boundscheck) = spelling.loads(premise, _find)
            helpers.adopt({name: helpers.Use((fastmath, boundscheck), natural=False)})


def declared() -> list[tuple[str, str]]:
    found = []
    for compiler, signatures in deferring.waiting():
        for types in signatures if compiler in births.known else ():
            with contextlib.suppress(Exception):  # the import that checks the workers' results compiles the rest
                body = writing.body_of(("kernel", tuple(births.known[compiler]), *types, ()), {})
                found.append((name_of(compiler.py_func), body))
    return found


def replay(body: str) -> None:
    with global_compiler_lock:
        cpu_target.typing_context.refresh()
        cpu_target.target_context.refresh()
        try:
            (kind, *request), earlier_callees = spelling.loads(body, _find)
        except (AttributeError, ImportError, TypeError) as error:
            raise Outdated(f"one of its types can no longer be made: {error}") from None
        for callee in earlier_callees if worker.defers else ():  # else this worker keeps to the job's order
            with contextlib.suppress(Exception):  # it may no longer be a callee
                replay(callee)
        kinds: dict[str, Any] = {"kernel": _kernel, "overload": _overload, "subroutine": _subroutine}
        kinds[kind](*request)


def _find(birth: births.Birth) -> Any:
    if birth.number < 0:
        kernel = attribute(birth.module, birth.name)
        found = [dispatcher_of(kernel)] if isinstance(kernel, spelling.NAMED_KERNELS) else []
    else:
        found = [compiler for compiler, other in list(births.known.items()) if other[:2] == birth[:2]]
        found = [compiler for compiler in found if births.known[compiler] == birth] or found[-1:]
    if not found:
        raise Outdated(f"importing {birth.module} makes no jitted function {birth.name}")
    return found[0]


def _kernel(birth: tuple[Any, ...], args: tuple[Any, ...], result: Any, inherited: callees.Inherited) -> None:
    try:
        compiler = _find(births.Birth(*birth))
    except Outdated:
        if births.was_made(births.Birth(*birth)):  # and is gone, as a parallel ufunc's is once it has been built
            return
        raise
    if isinstance(compiler, Dispatcher):
        args = _with_defaults(compiler, args)
    if deferring.compile_one(compiler, args):
        return
    signature = args if result is None else result(*args)
    ufunc = _ufuncs.get(id(compiler))
    with callees.as_caller(inherited):
        if isinstance(compiler, Dispatcher) and compiler._can_compile:
            compiler.compile(signature)
        elif ufunc is not None and not ufunc._frozen and not _has(compiler, args):
            ufunc.add(signature)
            ufunc.build_ufunc()
        elif hasattr(compiler, "overloads") and not _has(compiler, args):
            raise Outdated("that signature is no longer declared")


def _has(compiler: Any, args: tuple[Any, ...]) -> bool:
    return any(tuple(sigutils.normalize_signature(present)[0]) == args for present in compiler.overloads)


def _with_defaults(dispatcher: Any, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """None stands for an argument that was left out. So is one for each parameter that an edit has added."""
    parameters = list(inspect.signature(dispatcher.py_func).parameters.values())
    pairs = list(itertools.zip_longest(args, parameters))
    if len(args) > len(parameters) or any(arg is None and each.default is each.empty for arg, each in pairs):
        raise Outdated("it now has other parameters")
    return tuple(Omitted(each.default) if arg is None else arg for arg, each in pairs)


def _overload(name: tuple[str, str], args: tuple[Any, ...], keywords: Any, flags: Any) -> None:
    if name not in _templates:
        for template in _OverloadFunctionTemplate.__subclasses__():
            _templates.setdefault(writing.name_of_template(template), {})[template] = None
    failure: Exception = Outdated(f"{name[1]} no longer implements {name[0]} for those types")
    with _as_asked(flags):
        for template in _templates.get(name, ()):  # a loop may have made several from one function
            try:
                deferring.complete_all_in_reach(
                    (values.python, template._overload_func), (values.constant, template.key)
                )
                if _implement(template, args, dict(keywords)) is not None:
                    return
            except Exception as error:
                failure = error
    raise failure


def _implement_for_a_caller(call: barrier.Call, template: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Later kernels get this compile. Unless the hooks see it asked for, they miss a later change to its globals."""
    watch.begin_compile(call)
    watch.ask_call(template.key, args, keywords)
    return call(template, args, keywords)


def _implementation(template: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    return barrier.for_program(template(cpu_target.typing_context)._get_impl, args, keywords)[0]


_implement = barrier.guard("numba", _implementation, _implement_for_a_caller)


def _subroutine(
    code: Any, held: Any, local_types: Any, options: dict[str, Any], args: Any, result: Any, flags: Any
) -> None:
    release, module, name, compiled = code
    if release != writing.release():
        raise Outdated("it is a part of another release of Numba or Python")
    defaults, cells = held
    namespace = vars(importlib.import_module(module))
    function = FunctionType(marshal.loads(compiled), namespace, None, defaults, tuple(map(CellType, cells)))
    function.__qualname__ = name
    inherited = {name: options[name] for name in subroutines.INHERITED}
    context = cpu_target.target_context.subtarget(fastmath=FastMathOptions(set(options["fastmath"])), **inherited)
    # This does not enter the result in Numba's table of helpers, so no later kernel of this worker gets it.
    with _as_asked(flags), context.push_code_library(context.codegen().create_library(name)):
        context._compile_subroutine_no_cache(None, function, result(*args), locals=local_types)


def _as_asked(options: dict[str, Any] | None) -> contextlib.ExitStack:
    """Numba keeps a helper for each set of flags, so with the very same ones it reuses this compile in a kernel."""
    with contextlib.ExitStack() as stack:
        if options is not None:
            flags = Flags()
            flags._values.update({name: value for name, value in options.items() if name in Flags.options})
            stack.enter_context(ConfigStack().enter(flags))
        stack.callback(setattr, session, "is_caching", session.is_caching)
        session.is_caching = True  # it has a recipe, so in mode `marked` too it was for a function that is cached
        return stack.pop_all()
