"""Gets and puts one kernel. Numba sees these objects as the cache of a single compile."""

from __future__ import annotations

import marshal
from collections.abc import Callable
from typing import Any, NamedTuple

from numba.core.caching import NullCache

from .. import client
from ..client import Key, Uncachable
from . import answers, callees, keys, object_mode, payload, questions, trace
from .extensions import index
from .graph import Graph
from .names import name_of
from .references import captured
from .session import session

_LONGEST_CHAIN = 12


class Entry(NamedTuple):
    """Machine code, with the inputs that only its compile revealed."""

    code: bytes
    symbols: list[str]
    inputs: dict[str, str]
    questions: bytes
    callees: list[callees.Stored]


class Lookup(NullCache):
    """Holds the ticket from Numba's load_overload to its save_overload, or until `with` ends."""

    def __init__(self, function: Any, args: tuple[Any, ...], parts: Callable[[Graph], dict[str, str]]) -> None:
        self._function, self._args, self._parts = function, args, parts
        self._name = name_of(function)
        self._key: dict[str, str] = {}
        self._ticket: client.Ticket | None = None

    def __enter__(self) -> Lookup:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._ticket is not None:
            self._ticket.__exit__(kind)

    def load_overload(self, *_: Any) -> Any:
        try:
            self._key = self._parts(session.graph)
            answers.check_referenced()
            return self._follow_chain()
        except Exception as error:
            if self._ticket is not None:
                if self._ticket.entry is not None:
                    self._ticket.skip()
                self._ticket.abandon(reason(error))
                self._ticket = None
            if not is_ours(error):
                raise
            client.bypass("numba", self._name, reason(error))
            return None

    def save_overload(self, _: Any, result: Any) -> None:
        if self._ticket is None:
            return
        try:
            if self._ticket.wanted:
                entry = self._entry(result)
                self._ticket.put(marshal.dumps(tuple(entry)), {**entry.inputs, **callees.notes(entry.callees)})
            else:
                self._ticket.put(b"")
        except Exception as error:
            self._ticket.abandon(reason(error))
            if not is_ours(error):
                raise

    def _follow_chain(self) -> Any:
        """Entries never change, so one whose inputs are not today's leads on to a key that includes today's."""
        parts = self._key
        seen: list[dict[str, str]] = []
        while len(seen) < _LONGEST_CHAIN:
            seen.append(parts)
            ticket = self._ticket = client.get(Key("numba", self._name, parts))
            while ticket.entry is not None:
                try:
                    entry = Entry(*marshal.loads(ticket.entry))
                    if changed := _differences(entry):
                        break
                    payload.link(entry.symbols)
                    result = self._load(entry)
                except Uncachable:
                    raise
                except Exception as error:
                    ticket.reject(repr(error))
                else:
                    ticket.loaded()
                    return result
            else:
                return None
            ticket.skip()
            parts = {**parts, **changed}
            if parts in seen:
                parts["variant"] = str(len(seen))
        raise Uncachable(f"{', '.join(changed)} is different at every look")

    def _load(self, entry: Entry) -> Any:
        result = payload.load_result(entry.code, self._function, self._args)
        loaded = trace.Trace()
        loaded.shared_as = self._name
        loaded.loaded[entry.questions] = index.era
        callees.adopt(entry.callees, loaded)
        trace.attach(result.library, loaded)
        if entry.inputs:
            session.look_again()  # their overloads have just run
        return result

    def _entry(self, result: Any) -> Entry:
        used = trace.of(result.library)
        if used is None or used.refusal:
            raise Uncachable(used.refusal if used else "its compiler pipeline cannot be followed")
        today = self._parts(session.look_again())
        if changed := [name for name in today if today[name] != self._key.get(name)]:
            raise Uncachable(f"{changed[0]} changed during the compile")
        if result.objectmode:
            object_mode.check(self._function.__module__, captured(self._function))
        answers.check_unchanged(used)
        table = questions.tabulate(used)
        inputs = answers.fingerprints(table)
        extended = bool(inputs) or any(answers.is_in_static_key(asked.subject) for asked in used.questions.values())
        symbols = payload.imported_symbols(result.library, extended=extended)
        code = payload.dump_result(result, self._function, self._args)
        used.shared_as = self._name
        return Entry(
            code, symbols, inputs, questions.encode(table), callees.tabulate(used, keys.configuration_digest())
        )


def reason(error: Exception) -> str:
    return str(error) if isinstance(error, Uncachable) else f"jitonce failed on it: {error!r}"


def is_ours(error: Exception) -> bool:
    """False for what the program's signal handler raised while the client waited, such as a time-out."""
    frames = []
    position = error.__traceback__
    while position is not None:
        frames.append(position.tb_frame.f_globals.get("__package__"))
        position = position.tb_next
    return client.__package__ not in frames[:-1] or frames[-1] == client.__package__


def _differences(entry: Entry) -> dict[str, str]:
    today = answers.fingerprints(questions.decode(entry.questions)) if index.extensions else {}
    names = [name for name in {**entry.inputs, **today} if today.get(name) != entry.inputs.get(name)]
    return {name: today.get(name, "none") for name in names} or callees.differences(entry.callees)
