"""Fingerprints extensions by how they answer the questions of one compile.

An overload counts by the implementation that it returns for those argument types, however it arrives at it.
One that declines them all does not count, so that importing an unrelated package changes no key.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from typing import Any

from numba.core import errors, types
from numba.core.extending import _Intrinsic
from numba.core.registry import cpu_target
from numba.core.typing.templates import AttributeTemplate

from ..client import Uncachable
from . import values
from .extensions import Extension, index
from .graph import digest_of
from .names import is_toolchain, name_of
from .questions import StandIn, Stored, Table, unpickle
from .session import session
from .trace import Trace

_first_answers: dict[tuple[int, Stored], str] = {}
_first_digests: dict[int, tuple[Any, str]] = {}
_returned: dict[tuple[Any, ...], Any] = {}


def topics() -> set[str]:
    return {extension.topic for extension in index.extensions}


def fingerprints(table: Table) -> dict[str, str]:
    """By label, for the extensions that answer any question in the table."""
    answers = defaultdict(list)
    for extension in index.extensions:  # grows, if an overload imports more of them
        for number, (question, era) in enumerate(table.get(extension.topic, {}).items()):
            answer = _answer(extension, question)
            first = _first_answers.setdefault((extension.serial, question), answer)
            if answer != first or (answer and extension.era > era):
                raise Uncachable(f"{extension.label} changed after this process had compiled code that uses it")
            if answer:
                answers[extension.label].append(f"{number} {answer}")
    return {label: digest_of(*texts) for label, texts in answers.items()}


def check_unchanged(trace: Trace) -> None:
    """Numba keeps what an intrinsic or a nameless overload gave it first, though the key follows today's values."""
    for subject in {id(question.subject): question.subject for question in trace.questions.values()}.values():
        if is_in_static_key(subject):
            _check_digest(subject)


def check_referenced() -> None:
    """The same, before a load, for all that the key refers to."""
    for subject, _ in _first_digests.values():
        if session.graph.knows((values.constant, subject)):
            _check_digest(subject)


def _check_digest(subject: Any) -> None:
    digest = session.graph.digest((values.constant, subject))
    if _first_digests.setdefault(id(subject), (subject, digest))[1] != digest:
        raise Uncachable(f"{name_of(subject)} changed after this process had compiled code that uses it")


def is_in_static_key(subject: Any) -> bool:
    if isinstance(subject, _Intrinsic):
        return not is_toolchain(subject._defn.__module__)
    return bool(index.attached(subject)) or index.is_jitable(subject)


def look_before_use(subject: Any, args: tuple[Any, ...]) -> None:
    """Take fingerprints before the code first runs, as a process that only loads will."""
    for extension in index.by_subject.get(id(subject), ()):
        if not hasattr(extension.code, "_overload_func") and _may_apply(extension, args):
            session.graph.digest((values.python, extension.code))


def _answer(extension: Extension, question: Stored) -> str:
    args = tuple(map(unpickle, question[0]))
    if not _may_apply(extension, args):
        return ""
    code = extension.code
    if extension.kind == "attribute" and hasattr(code, "_overload_func"):
        return f"{code.is_method} {code.metadata} {_rank(extension)}"  # the overload behind it has its own topic
    exact = not any(argument is None or isinstance(argument, StandIn) for argument in args)
    if extension.kind != "lower" and not any(argument is None for argument in args):
        try:
            results = _ask(extension, args, question[1], exact)
        except Exception:
            pass
        else:
            if not results:
                return ""
            if exact and hasattr(code, "_overload_func"):
                return _implementations(extension, results)
    return f"{session.graph.digest((values.python, code))} {_rank(extension)}"


def _may_apply(extension: Extension, args: tuple[Any, ...]) -> bool:
    if extension.kind == "attribute":
        receiver, name = args
        template = extension.code
        if getattr(template, "_attr", name) != name:
            return False
        generic = template.generic_resolve is not AttributeTemplate.generic_resolve or hasattr(template, "_attr")
        literal = isinstance(receiver, types.Literal)
        return (generic or hasattr(template, f"resolve_{name}")) and (literal or _matches(template.key, receiver))
    if extension.kind == "lower":
        formal = extension.code[1]
        if formal and isinstance(formal[-1], types.VarArg):
            formal = formal[:-1] + (formal[-1].dtype,) * (len(args) - len(formal) + 1)
        return len(formal) == len(args) and all(map(_matches, formal, args))
    return True


def _matches(formal: Any, actual: Any) -> bool:
    if actual is None or formal is types.Any:
        return True
    if isinstance(formal, type):
        return isinstance(actual, formal)
    return isinstance(actual, type(formal)) if isinstance(actual, StandIn) else bool(formal == actual)


def _ask(extension: Extension, args: tuple[Any, ...], keywords: tuple[str, ...], exact: bool) -> list[Any]:
    """Ask with and without literal values: Numba tries the other way if an implementation does not compile."""
    template, context = extension.code, cpu_target.typing_context
    plain = tuple(
        types.unliteral(arg) if isinstance(arg, types.Type) and not isinstance(arg, StandIn) else arg for arg in args
    )
    split = len(args) - len(keywords)
    found = []
    for attempt in (args,) if all(map(operator.is_, plain, args)) else (plain, args):
        positional, named = attempt[:split], dict(zip(keywords, attempt[split:]))
        try:
            if extension.kind == "attribute":
                results = [_matches(template.key, attempt[0]) and template(context).resolve(*attempt)]
            elif hasattr(template, "_overload_func"):
                results = _overload(template, positional, named, exact)
                if not any(results) and exact and any(isinstance(arg, types.Optional) for arg in positional):
                    present = tuple(arg.type if isinstance(arg, types.Optional) else arg for arg in positional)
                    results = _overload(template, present, named, exact)
            else:
                results = [template(context).apply(positional, named)]
        except errors.NumbaError:
            continue
        found += [result for result in results if result is not None and result is not False]
    return found


def _overload(template: Any, args: tuple[Any, ...], named: dict[str, Any], exact: bool) -> list[Any]:
    question = (args, tuple(named.items()))
    if exact and (kept := [impl for key, (impl, _) in template._impl_cache.items() if key and key[1:3] == question]):
        return [dispatcher and dispatcher.py_func for dispatcher in kept]
    identity = (template, *map(id, args), *named, *map(id, named.values()))
    if identity not in _returned:
        try:
            _returned[identity] = template._overload_func(*args, **named), question
        except TypeError as error:
            if error.__traceback__ is not None and error.__traceback__.tb_next is not None:
                raise
            return []  # it takes other arguments
        if _returned[identity][0] is not None:  # it may have imported more extensions
            cpu_target.target_context.refresh()
            index.update()
    return [_returned[identity][0]]


def _implementations(extension: Extension, results: list[Any]) -> str:
    template, digest = extension.code, session.graph.digest
    found = []
    for result in results:
        signature, function = result if isinstance(result, tuple) else (None, result)
        found.append(digest((values.body, function)) + digest((values.constant, signature)))
    options = (template._jit_options, template._inline._inline, template.metadata, template.prefer_literal)
    return digest_of(*dict.fromkeys(found), digest((values.python, options)), _rank(extension))


def _rank(extension: Extension) -> str:
    """The first to answer wins, and Numba registers many of its own only at the first compile."""
    if extension.kind != "call":
        return ""
    templates = getattr(cpu_target.typing_context._lookup_global(extension.subject), "templates", ())
    foreign = {other.code for other in index.by_subject[id(extension.subject)]}
    own = [template not in foreign for template in templates]
    return "first" if extension.code in templates and not any(own[: templates.index(extension.code)]) else "later"
