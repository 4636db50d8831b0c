"""One request for a kernel, from `get` until the entry is loaded or the compile is put."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from typing import TypeVar

from .. import barrier
from . import blame, recipes
from .blame import Uncachable
from .channels import Channel
from .recipes import Recipe
from .wire import MAX_BODY, NO_REPLY

T = TypeVar("T")


class Key:
    """Names one compile. The agent adds the CPU flavour and the salt."""

    def __init__(self, runtime: str, name: str, parts: Mapping[str, str]) -> None:
        self.runtime = runtime
        self.name = name  # for people; it does not tell entries apart
        self.parts = parts  # every input, by a name that can explain a miss; digest the long ones


class Ticket:
    """The agent's answer to one `get`. Settle a hit by `loaded` or `skip`, and a compile by `put` or `abandon`."""

    def __init__(self, key: Key, owner: barrier.Call | None) -> None:
        self.entry: bytes | None = None  # None gives this process the duty to compile
        self.wanted = False  # whether a put would be stored
        self.recipe_key = ""  # by which a caller's recipe needs this compile
        self.owner = owner  # the hooked call at whose end the ticket is abandoned, if it is still open
        self.site: Callable[[], str] | None = None  # describes the kernel's source, if it comes to a compile
        self.expected: tuple[type[BaseException], ...] = ()  # a compile that raises one of these was only an attempt
        self._runtime = owner.runtime if owner else ""
        self._key = key
        self._channel = Channel()
        # The agent repeats this in its replies and demands it with a put, so neither side can mistake the key.
        self._check = hashlib.sha256(ascii((key.runtime, dict(key.parts))).encode()).hexdigest()[:32]
        # The agent's name for the ticket. It is "" if there is no ticket, and None while a request about it is under
        # way, when we cannot know whether the agent holds one.
        self._id: str | None = ""
        self._failed_before = False
        if owner is not None:
            owner.defer(self._end_with_owner)

    def loaded(self) -> None:
        """The entry is in use. If the process crashes before saying so, the entry is revoked."""
        self._settle("loaded")

    def skip(self) -> None:
        """Nothing is counted: the entry is sound but is not the one wanted, or nothing was compiled after all."""
        self._settle("skip")

    def try_load(self, load: Callable[[bytes], T]) -> tuple[T] | None:
        """Return what `load` makes of the entry. None leaves the duty to compile."""
        while self.entry is not None:
            with barrier.catching(Exception) as caught:
                result = load(self.entry)
            if caught.error is None:
                self.loaded()
                return (result,)
            self.load_failed(caught.error)
        return None

    def load_failed(self, error: Exception) -> None:
        """Decide what follows a failed load. Afterwards the ticket has an entry to try, or the duty to compile.

        Revoking costs every node a compile, so it takes two failures in a row, neither of them for a local cause.
        """
        if barrier.is_bug(error):
            raise error
        if isinstance(error, Uncachable) or blame.is_local(error):
            self.entry = None
            self._settle("unusable", {"reason": blame.describe(error)})
        elif self._failed_before:
            self.reject(repr(error))
        else:
            self._failed_before = True

    def reject(self, reason: str) -> None:
        """Revoke the entry. The ticket then holds a peer's fresh entry, or the duty to compile."""
        self.entry = None
        if self._id:
            self._ask("reject", {"ticket": self._id, "reason": reason})

    def put(self, entry: bytes, notes: Mapping[str, str] | None = None, recipe: Recipe | None = None) -> None:
        """Publish the compile. Notes are named inputs that only the compile itself revealed."""
        if barrier.has_failed(self._runtime):  # the hooks were skipped for a part of this compile
            self.abandon("a hook failed during the compile")
        elif len(entry) > MAX_BODY:
            self.refuse("the entry is larger than 1 GiB")
        else:
            fields = {f"note:{name}": value for name, value in (notes or {}).items()}
            if recipe is not None:
                lists = {"modules": recipe.modules, "needs": recipe.needs, "premises": recipe.premises}
                fields.update({name: " ".join(words) for name, words in lists.items()}, recipe=recipe.body)
            if recipes.worker is not None and self.wanted:
                recipes.worker.stored[self._key.runtime] += 1
            self._settle("put", {**fields, "check": self._check}, entry)

    def try_put(self, dump: Callable[[], bytes]) -> None:
        """Publish what `dump` returns. If it raises, the program still has its result, and nothing is stored."""
        with barrier.catching(Exception) as caught:
            entry = dump() if self.wanted else b""
        if caught.error is None:
            self.put(entry)
        elif barrier.is_bug(caught.error):
            raise caught.error
        elif blame.is_local(caught.error):
            self.abandon(blame.describe(caught.error))
        else:
            self.refuse(blame.describe(caught.error))

    def abandon(self, reason: str) -> None:
        """Nothing will be put this time. All who wait for this key compile it themselves."""
        self._settle("abandon", {"reason": reason})

    def decline(self, reason: str) -> None:
        """Like `abandon`, where the next run will probably fare no better. The compile counts as a bypass."""
        self._settle("abandon", {"reason": reason, "lasting": "yes"})

    def refuse(self, reason: str) -> None:
        """Like `decline`, for a result that can never be stored. No later rank or job waits for this key."""
        self._settle("abandon", {"reason": reason, "unstorable": "yes"})

    def __enter__(self) -> Ticket:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.decline("the runtime stored nothing")
        elif issubclass(kind, self.expected):
            self.skip()
        else:
            self.abandon(f"the compile raised {kind.__name__}")

    def _end_with_owner(self) -> None:
        if self.owner is not None:
            self.__exit__(self.owner.raised)

    def _ask(self, verb: str, fields: Mapping[str, str]) -> None:
        self._id, self.entry, self._failed_before = None, None, False
        reply = self._channel.request(verb, fields)
        if reply.verb and reply.fields.get("check") != self._check:
            raise RuntimeError("the agent answered for another key")
        self.entry = reply.body if reply.verb == "hit" else None
        self.wanted = reply.fields.get("keep") == "yes"
        self.recipe_key = reply.fields.get("key", "")
        self._id = reply.fields.get("ticket", "")

    def _settle(self, verb: str, fields: Mapping[str, str] | None = None, body: bytes = b"") -> None:
        if self._id and self.site is not None and verb in ("put", "abandon"):
            site, self.site = self.site, None  # should it be interrupted, the ticket is still settled
            fields = {**(fields or {}), "site": site()}
        ticket, self._id, self.wanted = self._id, None, False
        reply = self._channel.request(verb, {"ticket": ticket, **(fields or {})}, body) if ticket else None
        if ticket is None or reply is NO_REPLY:
            self._channel.hang_up()
        self._id = ""
        self._channel.release()


def get(
    key: Key,
    *,
    hold: float | None = None,
    until: barrier.Call | None = None,
    family: str = "",
    has_recipe: bool = False,
) -> Ticket:
    """Return the entry, after waiting for a peer that compiles it, or else the duty to compile it.

    A ticket that is still open when the hooked call `until` ends is abandoned. That is the innermost call by default.
    Where the hook may never see the compile end, `hold` bounds in seconds how long peers wait for it.
    With hold=0 nobody waits, in either direction.
    A `family` says that the program did not ask for this kernel to be cached; docs/protocol.md has what follows.
    `has_recipe` is for a kernel whose `put` brings one: the job can then be warmed, and a miss may start workers.
    """
    ticket = Ticket(key, until or next(barrier.calls(), None))
    fields = {"runtime": key.runtime, "name": key.name, "check": ticket._check}
    fields.update({f"part:{name}": value for name, value in key.parts.items()})
    if family:
        fields["family"] = family
    if recipes.worker is not None:
        fields["origin"], hold = recipes.worker.origin, recipes.worker.hold if hold is None else hold
    elif has_recipe:
        fields.update(recipes.fields())
    if hold is not None:
        fields["hold"] = f"{hold:f}s"
    try:
        ticket._ask("get", fields)
    except BaseException as error:  # outside a hook, no barrier would release the connection
        ticket.__exit__(type(error))
        raise
    return ticket


def once(
    key: Key,
    *,
    load: Callable[[bytes], T],
    build: Callable[[], T],
    dump: Callable[[T], bytes],
    hold: float | None = None,
) -> T:
    """Load the result, or build and publish it. `build` should compile by its `Call`, or by `barrier.for_program`."""
    with get(key, hold=hold) as ticket:
        if loaded := ticket.try_load(load):
            return loaded[0]
        result = build()
        ticket.try_put(lambda: dump(result))
        return result


def bypass(runtime: str, name: str, reason: str, *, until: barrier.Call | None = None) -> Ticket:
    """Count and time a compile for which there is no key. It lasts as long as the hooked call `until`, as for `get`."""
    ticket = Ticket(Key(runtime, name, {}), until or next(barrier.calls(), None))
    try:
        ticket._ask("bypass", {"runtime": runtime, "name": name, "reason": reason, "check": ticket._check})
    except BaseException as error:
        ticket.__exit__(type(error))
        raise
    if ticket.owner is None:  # nothing would end it
        ticket.abandon(reason)
    return ticket
