"""Gets and puts one kernel. Numba sees a Lookup as the cache of a single compile."""

from __future__ import annotations

import marshal
import os
from collections import Counter
from collections.abc import Callable
from typing import Any, Protocol

from numba.core.caching import NullCache
from numba.core.errors import ForceLiteralArg

from ... import client, load, warn_once
from ...barrier import Call, catching, guard
from ...client import Key, Uncachable
from ..keys import parts
from ..keys.graph import Edge, Graph, digest_of
from ..keys.names import name_of
from ..keys.session import session
from ..tracing import answers, trace
from . import code, entry, signatures
from .live import Taken, Unstorable

_LONGEST_CHAIN = 12
_MOST_HELPER_COPIES = 8

_helper_copies: Counter[str] = Counter()  # by key: how often this process has asked for it
_copies: Counter[str] = Counter()  # by key: how often its entry was taken by other objects in this process


class Kernel(Protocol):
    """What a Lookup needs to know of one signature of one function."""

    function: Any
    is_marked: bool  # by cache=True
    is_helper: bool  # it only ever becomes part of other functions
    is_in_loaded_caller: bool
    earlier_key: bytes  # if its inputs have changed since that caller was loaded, the key that it had then

    def parts(self, graph: Graph) -> dict[str, str]: ...
    def family(self) -> str: ...
    def roots(self) -> dict[str, Edge]: ...
    def way_to_compile_again(self) -> Callable[[], Any]: ...
    def recipe(self, used: trace.Trace) -> client.Recipe | None: ...


class Lookup(NullCache):
    """Holds the ticket from Numba's load_overload to its save_overload, or until the hooked call ends."""

    def __init__(self, call: Call, kernel: Kernel) -> None:
        self._call, self._kernel, self._name = call, kernel, name_of(kernel.function)
        self._static: dict[str, str] = {}  # the parts that are known before a compile
        self._parts: dict[str, str] = {}  # of the key that the ticket is for
        self._toolchain: dict[str, str] = {}
        self._family = ""
        self._ticket: client.Ticket | None = None
        self._refusal = ""  # why there is no key

    def _load_overload(self) -> Any:
        if self._kernel.earlier_key:
            return self._load_earlier()
        with catching(Exception) as caught:
            self._static = self._kernel.parts(session.graph)
            self._toolchain = parts.toolchain_parts()
            self._family = self._kernel.family()
            answers.check_referenced()
        if caught.error is None:
            with catching(Uncachable) as caught:
                return self._follow_chain()
        assert caught.error is not None
        self._ticket, self._refusal = None, reason(caught.error, self._kernel.function)
        _annotate(bypass(self._call, self._kernel, self._refusal), self._kernel)
        return None

    def _save_overload(self, result: Any) -> None:
        if self._ticket is None:
            return self._warn_of_loss(result, self._refusal)
        if not self._ticket.wanted:
            return self._ticket.put(b"")
        with catching(Exception) as caught:
            used = self._checked_trace(result)
            made = entry.make(result, used, self._kernel.roots(), is_helper=self._kernel.is_helper)
            data = made.dumps()
        if caught.error is None:
            self._ticket.put(data, made.notes(), self._kernel.recipe(used))
            return self._mark_shared(used, self._ticket)
        if isinstance(caught.error, Unstorable):
            self._ticket.refuse(reason(caught.error))
        elif isinstance(caught.error, entry.StoredWithCaller):
            self._ticket.abandon(reason(caught.error))
        else:
            self._ticket.decline(reason(caught.error))
        self._warn_of_loss(result, reason(caught.error))

    # Numba calls these two, so they are entries into the hooks, and need the barrier too.
    load_overload = guard("numba", NullCache.load_overload, lambda _, self, *__: self._load_overload())
    save_overload = guard("numba", NullCache.save_overload, lambda _, self, __, result: self._save_overload(result))

    def _follow_chain(self) -> Any:
        """Entries never change, so one whose inputs are not this process's leads on to a key that includes those."""
        self._parts = {**self._static, **self._helper_copy()}
        seen: list[dict[str, str]] = []
        while len(seen) < _LONGEST_CHAIN:
            seen.append(self._parts)
            result, changed = self._try(self._get(), check=True)
            if not changed:
                return result
            self._parts = {**self._parts, **changed}
            if self._parts in seen:
                self._parts["variant"] = str(len(seen))
        raise Uncachable(f"{', '.join(changed)} is different at every look")

    def _helper_copy(self) -> dict[str, str]:
        """Numba may compile one helper several times, under different names, and a kernel may link them all.

        Were they one entry, the linker would merge them, and the kernel's code would differ from an uncached one's.
        """
        if not self._kernel.is_helper:
            return {}
        name = digest_of(repr(self._static))
        _helper_copies[name] += 1
        return {"copy": str(min(_helper_copies[name], _MOST_HELPER_COPIES))}

    def _load_earlier(self) -> Any:
        """A compile of its caller would have frozen the values of that time. The caller's load has checked them."""
        self._parts = marshal.loads(self._kernel.earlier_key)
        self._family = self._kernel.family()
        ticket = self._get(hold=0)
        result, _ = self._try(ticket, check=False)
        if result is None:
            self._ticket = None
            ticket.abandon("its inputs have changed since a kernel that calls it was loaded")
        return result

    def _get(self, *, hold: float | None = None) -> client.Ticket:
        toolchain = parts.toolchain_parts()
        if self._kernel.is_helper:  # `explain` has no use for its many parts, which would swell entries and journals
            toolchain = {"toolchain": digest_of(repr(toolchain))}
        key = Key(runtime_of(self._kernel), self._name, {**self._parts, **toolchain})
        is_kernel = not self._kernel.is_helper
        self._ticket = client.get(key, hold=hold, until=self._call, family=self._family, has_recipe=is_kernel)
        self._ticket.expected = _expected_failures()
        _annotate(self._ticket, self._kernel)
        return self._ticket

    def _try(self, ticket: client.Ticket, *, check: bool) -> tuple[Any, dict[str, str]]:
        """Return a loaded result; or the parts that lead on to another key; or neither, to compile."""
        while ticket.entry is not None:
            changed = {}
            with catching(Exception) as caught:
                candidate = entry.Candidate(ticket.entry, self._kernel.roots())
                changed = candidate.differences() if check else {}
                quietly = self._kernel.is_in_loaded_caller
                result = None if changed else candidate.load(quietly=quietly, as_earlier=not check)
            if isinstance(caught.error, Taken):
                name = digest_of(repr(self._static))
                _copies[name] += 1
                changed = {"copy for other objects": str(_copies[name])}
            if changed:
                if self._family:  # an edit to an extension starts a new family, as one to the kernel does
                    self._family = digest_of(self._family, str(candidate.code_hash()))
                ticket.skip()
                return None, changed
            if caught.error is None and result is not None:
                ticket.loaded()
                result.library.compile_again = self._kernel.way_to_compile_again()
                self._mark_shared(trace.of(result.library), ticket)
                for kernel, version in candidate.promised:
                    signatures.give(kernel, version)
                return result, {}
            assert caught.error is not None
            ticket.load_failed(caught.error)
        return None, {}

    def _checked_trace(self, result: Any) -> trace.Trace:
        used = trace.of(result.library)
        if used is None or used.refusal:
            raise Uncachable(used.refusal if used else "its compiler pipeline cannot be followed")
        present = self._kernel.parts(session.look_again(self._kernel.roots().values()))
        if changed := [name for name in {**present, **self._static} if present.get(name) != self._static.get(name)]:
            raise Uncachable(f"{changed[0]} changed during the compile")
        if parts.toolchain_parts() != self._toolchain:
            raise Uncachable("numba.config changed during the compile")
        return used

    def _mark_shared(self, used: trace.Trace | None, ticket: client.Ticket) -> None:
        assert used is not None
        used.shared_as, used.key, used.recipe_key = self._name, marshal.dumps(self._parts), ticket.recipe_key

    def _warn_of_loss(self, result: Any, why: str) -> None:
        """Where Numba's own cache would have kept the kernel, the program is slower than it is without jitonce."""
        if not why or why.endswith(trace.TOO_EARLY):  # jitonce.enable() has warned of that
            return
        has_file = os.path.isfile(self._kernel.function.__code__.co_filename)  # Numba caches no other function
        if self._kernel.is_marked and has_file and client.setting("mode") != "nocache" and code.is_portable(result):
            warn_once(
                "numba-refused",
                f"{self._name} has cache=True, but every process compiles it, because {why}. "
                "`jitonce explain` lists all such kernels",
            )


class Companion(NullCache):
    """The cache of a function whose code came with the entry of another: see tracing/recursion.py."""

    def __init__(self, result: Any) -> None:
        self._result = result

    def load_overload(self, *_: Any) -> Any:
        return self._result


def runtime_of(kernel: Kernel) -> str:
    return "numba-helper" if kernel.is_helper else "numba"


def bypass(call: Call, kernel: Kernel, why: str) -> client.Ticket:
    """Count the rest of the call as a compile that has no key."""
    ticket = client.bypass(runtime_of(kernel), name_of(kernel.function), why, until=call)
    ticket.expected = _expected_failures()
    return ticket


def reason(error: Exception, function: Any = None) -> str:
    """With the function whose fingerprint failed, it also names the variable that is to blame."""
    if not isinstance(error, Uncachable):
        return f"jitonce failed on it: {error!r}"
    return f"{error}{_locate('culprit', function, error) if function else ''}"


def _annotate(ticket: client.Ticket, kernel: Kernel) -> None:
    if not kernel.is_helper:  # `explain` leaves those out
        ticket.site = lambda: _locate("describe", kernel.function, session.graph, kernel.roots()["function"])


def _locate(question: str, *args: Any) -> str:
    """Call a function of sites.py, which a process that only loads is spared importing."""
    with catching(Exception):  # the entry matters more than its explanation
        return str(getattr(load("numba.keys.sites"), question)(*args))
    return ""


def _expected_failures() -> tuple[type[Exception], ...]:
    """Numba finds out by failing that a function wants a literal, and that a callee does not take some types.

    If the caller cannot go on, its own compile fails, and that one counts.
    """
    return (Exception,) if trace.stack else (ForceLiteralArg,)
