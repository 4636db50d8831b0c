"""Fingerprints extensions by how they answer the questions of one compile.

An overload counts by the implementation that it returns for those argument types, however it arrives at it.
One that declines them all does not count, so that importing an unrelated package changes no key.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from numba.core import errors, types
from numba.core.extending import _Intrinsic
from numba.core.registry import cpu_target
from numba.core.typing.templates import AttributeTemplate

from ...barrier import catching
from ...client import Uncachable
from ..keys import values
from ..keys.extensions import Extension, index
from ..keys.graph import Edge, digest_of
from ..keys.names import is_toolchain_function, name_of
from ..keys.session import session
from ..keys.tables import ByIdentity
from . import warned
from .questions import MOST_REMEMBERED, StandIn, Stored, Table, unpickle
from .trace import Trace

_first_answers: dict[tuple[int, Stored], str] = {}  # by the extension's serial
_first_digests: ByIdentity[str] = ByIdentity()  # of intrinsics and nameless overloads
_returned: dict[tuple[Any, ...], Any] = {}  # by overloads that were called here and not by Numba


class Answers(NamedTuple):
    digests: dict[str, str]  # by the extension's label
    code: dict[str, Edge]  # what those cover, by names that are the same wherever the digests are


def fingerprints(table: Table) -> Answers:
    """Of the extensions that answer any question in the table."""
    texts: dict[str, list[str]] = defaultdict(list)
    code = {}
    for extension, number, question, era in _to_ask(table):
        answer, edges = _checked_answer(extension, question, era)
        if answer:
            earlier = texts[extension.label]
            code.update({f"{extension.label} {len(earlier)} {place}": edge for place, edge in enumerate(edges)})
            earlier.append(f"{number} {answer}")
    return Answers({label: digest_of(*answers) for label, answers in texts.items()}, code)


def remember(table: Table) -> Exception | None:
    """Note each first answer. Numba keeps all the helpers, so the first failure is only returned, after the rest."""
    failure = None
    for extension, _, question, era in _to_ask(table):
        with catching(Exception) as caught:
            _checked_answer(extension, question, era)
        failure = failure or caught.error
    return failure


def _checked_answer(extension: Extension, question: Stored, era: int) -> tuple[str, list[Edge]]:
    answer, edges = warned.quietly(_answer, extension, question)
    first = _first_answers.setdefault((extension.serial, question), answer)
    if answer != first or (answer and extension.era > era):
        raise Uncachable(f"{extension.label} changed after this process had compiled code that uses it")
    return answer, edges


def _to_ask(table: Table) -> Iterator[tuple[Extension, int, Stored, int]]:
    """Each extension, in the order of registration, with each question that it may answer, its number and its era."""
    done = 0
    while done < (count := len(index.extensions)):  # it grows if an overload imports more of them
        found = [
            (extension, number, question, era)
            for topic, questions in table.items()
            if topic in index.by_topic
            for number, (question, era) in enumerate(questions.items())
            for extension in _applicable(topic, question, len(index.by_topic[topic]))
            if done <= extension.serial < count
        ]
        done = count
        yield from sorted(found, key=lambda item: (item[0].serial, item[1]))


@lru_cache(maxsize=MOST_REMEMBERED)
def _applicable(topic: str, question: Stored, count: int) -> list[Extension]:
    """A package may extend attributes in hundreds of ways, and the same questions come up in helper after helper."""
    args = tuple(map(unpickle, question[0]))
    return [extension for extension in index.by_topic[topic][:count] if _may_apply(extension, args)]


def check_unchanged(trace: Trace) -> None:
    """Numba keeps what an intrinsic or a nameless overload gave it first, though the key follows today's values."""
    failure = None  # it waits until each has its first digest
    for subject in {id(question.subject): question.subject for question in list(trace.questions.values())}.values():
        if is_in_static_key(subject):
            with catching(Exception) as caught:
                _check_digest(subject)
            failure = failure or caught.error
    if failure is not None:
        raise failure


def check_referenced() -> None:
    """The same, before a load, for all that the key refers to."""
    for subject in _first_digests.objects():
        if session.graph.knows((values.constant, subject)):
            _check_digest(subject)


def _check_digest(subject: Any) -> None:
    digest = session.graph.digest((values.constant, subject))
    if _first_digests.setdefault(subject, digest) != digest:
        raise Uncachable(f"{name_of(subject)} changed after this process had compiled code that uses it")


def is_in_static_key(subject: Any) -> bool:
    """Whether it is an extension that code can use only by referring to it, so that the key covers it."""
    if isinstance(subject, _Intrinsic):
        return not (hasattr(subject._defn, "__globals__") and is_toolchain_function(subject._defn))
    return bool(index.attached(subject)) or index.is_jitable(subject)


def look_before_use(subject: Any, args: tuple[Any, ...]) -> None:
    """Take fingerprints before the code first runs, as a process that only loads will."""
    for extension in index.by_subject.get(id(subject), ()):
        if not hasattr(extension.code, "_overload_func") and _may_apply(extension, args):
            session.graph.digest((values.python, extension.code))


def _answer(extension: Extension, question: Stored) -> tuple[str, list[Edge]]:
    """A fingerprint, which is empty if the extension declines, and the code that it covers."""
    args = tuple(map(unpickle, question[0]))
    code = extension.code
    if extension.kind == "attribute" and hasattr(code, "_overload_func"):
        return f"{code.is_method} {code.metadata} {_rank(extension)}", []  # the overload behind it has its own topic
    exact = not any(argument is None or isinstance(argument, StandIn) for argument in args)
    if extension.kind != "lower" and not any(argument is None for argument in args):
        with catching(Exception) as caught:
            results = _ask(extension, args, question[1], exact)
        if caught.error is None and not results:
            return "", []
        if caught.error is None and exact and hasattr(code, "_overload_func"):
            return _implementations(extension, results)
    # It cannot be asked, so it counts by all the Python code and data that it can reach.
    edge = (values.python, code)
    return f"{session.graph.digest(edge)} {_rank(extension)}", [edge]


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
        with catching(errors.NumbaError):  # that is one way to decline
            if extension.kind == "attribute":
                results = [_matches(template.key, attempt[0]) and template(context).resolve(*attempt)]
            elif hasattr(template, "_overload_func"):
                results = _overload(template, positional, named, exact)
                if not any(results) and exact and any(isinstance(arg, types.Optional) for arg in positional):
                    present = tuple(arg.type if isinstance(arg, types.Optional) else arg for arg in positional)
                    results = _overload(template, present, named, exact)
            else:
                results = [template(context).apply(positional, named)]
            found += [result for result in results if result is not None and result is not False]
    return found


def _overload(template: Any, args: tuple[Any, ...], named: dict[str, Any], exact: bool) -> list[Any]:
    """The implementations that Numba has kept for these arguments, or else the one that the overload returns now."""
    question = (args, tuple(named.items()))
    compiled = list(template._impl_cache.items())
    if exact and (kept := [impl for key, (impl, _) in compiled if key and key[1:3] == question]):
        return [dispatcher and dispatcher.py_func for dispatcher in kept]
    identity = (template, *map(id, args), *named, *map(id, named.values()))
    if identity not in _returned:
        with catching(TypeError) as caught:
            returned = template._overload_func(*args, **named)
        if caught.error is not None:
            if caught.error.__traceback__ is not None and caught.error.__traceback__.tb_next is not None:
                raise caught.error
            return []  # it takes other arguments
        if returned is not None:  # it may have imported more extensions
            cpu_target.target_context.refresh()
            index.update()
        if len(_returned) >= MOST_REMEMBERED:
            _returned.clear()
        _returned[identity] = returned, question  # holding the question keeps the ids unique
    return [_returned[identity][0]]


def _implementations(extension: Extension, results: list[Any]) -> tuple[str, list[Edge]]:
    template, digest = extension.code, session.graph.digest
    found: dict[str, Edge] = {}
    for result in results:
        signature, function = result if isinstance(result, tuple) else (None, result)
        edge = (values.body, function)
        found.setdefault(digest(edge) + digest((values.constant, signature)), edge)
    options = (template._jit_options, template._inline._inline, template.metadata, template.prefer_literal)
    return digest_of(*found, digest((values.python, options)), _rank(extension)), list(found.values())


def _rank(extension: Extension) -> str:
    """The first to answer wins, and Numba registers many of its own only at the first compile."""
    if extension.kind != "call":
        return ""
    templates = getattr(cpu_target.typing_context._lookup_global(extension.subject), "templates", ())
    foreign = {other.code for other in index.by_subject[id(extension.subject)]}
    own = [template not in foreign for template in templates]
    return "first" if extension.code in templates and not any(own[: templates.index(extension.code)]) else "later"
