"""Gets and puts one kernel. Numba sees these objects as the cache of a single compile."""

from __future__ import annotations

import marshal
from collections.abc import Callable
from typing import Any, NamedTuple

from numba.core.caching import NullCache

from .. import client
from ..barrier import Call, catching, guard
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
    """Holds the ticket from Numba's load_overload to its save_overload, or until the hooked call ends."""

    def __init__(
        self, call: Call, function: Any, args: tuple[Any, ...], parts: Callable[[Graph], dict[str, str]]
    ) -> None:
        self._call, self._function, self._args, self._parts = call, function, args, parts
        self._name = name_of(function)
        self._key: dict[str, str] = {}
        self._ticket: client.Ticket | None = None

    def _load_overload(self) -> Any:
        with catching(Exception) as caught:
            self._key = self._parts(session.graph)
            answers.check_referenced()
        if caught.error is None:
            with catching(Uncachable) as caught:
                return self._follow_chain()
        assert caught.error is not None
        client.bypass("numba", self._name, reason(caught.error))
        return None

    def _save_overload(self, result: Any) -> None:
        if self._ticket is None:
            return
        if not self._ticket.wanted:
            return self._ticket.put(b"")
        with catching(Exception) as caught:
            entry = self._entry(result)
        if caught.error is None:
            self._ticket.put(marshal.dumps(tuple(entry)), {**entry.inputs, **callees.notes(entry.callees)})
        else:
            self._ticket.abandon(reason(caught.error))

    # Numba calls these two, so they are entries into the hooks, and need the barrier too.
    load_overload = guard("numba", NullCache.load_overload, lambda _, self, *__: self._load_overload())
    save_overload = guard("numba", NullCache.save_overload, lambda _, self, __, result: self._save_overload(result))

    def _follow_chain(self) -> Any:
        """Entries never change, so one whose inputs are not today's leads on to a key that includes today's."""
        parts = self._key
        seen: list[dict[str, str]] = []
        while len(seen) < _LONGEST_CHAIN:
            seen.append(parts)
            ticket = self._ticket = client.get(Key("numba", self._name, parts), until=self._call)
            while ticket.entry is not None:
                with catching(Exception) as caught:
                    entry = Entry(*marshal.loads(ticket.entry))
                    if changed := _differences(entry):
                        break
                    payload.link(entry.symbols)
                    result = self._load(entry)
                if caught.error is None:
                    ticket.loaded()
                    return result
                ticket.load_failed(caught.error)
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


def _differences(entry: Entry) -> dict[str, str]:
    today = answers.fingerprints(questions.decode(entry.questions)) if index.extensions else {}
    names = [name for name in {**entry.inputs, **today} if today.get(name) != entry.inputs.get(name)]
    return {name: today.get(name, "none") for name in names} or callees.differences(entry.callees)
