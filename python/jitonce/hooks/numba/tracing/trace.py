"""What a compile consulted. A trace stays with its machine code, and passes to all code that links to it."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, NamedTuple

from ...barrier import Call
from ..keys.extensions import index

if TYPE_CHECKING:
    from . import callees, helpers, warned

TOO_EARLY = "which was compiled before jitonce was enabled"

_serials = itertools.count(1)


class Question(NamedTuple):
    """One look-up by Numba's type inference or lowering."""

    subject: Any
    args: tuple[Any, ...]  # ends with the values of the keywords
    keywords: tuple[str, ...]
    era: int


class Trace:
    """Of one function's machine code, whether it was compiled or loaded."""

    def __init__(self) -> None:
        self.serial = next(_serials)
        # These cover all the code that is linked into it.
        self.questions: dict[tuple[Any, ...], Question] = {}  # by ids: hashing a Numba type is slow
        self.loaded: dict[bytes, int] = {}  # the stored questions of loaded kernels, and the era of loading
        self.callees: dict[int, callees.Use] = {}  # by the id of the version, in the order of first use
        self.helpers: dict[str, helpers.Use] = {}  # by name
        self.warnings: dict[int, list[warned.Issued]] = {}  # by the serial of the trace that issued them
        self.attributes: set[tuple[str, str]] = set()  # read from the program's modules: module name, attribute
        self.called_by_name: set[str] = set()  # see recursion.py
        self.companions: dict[str, Any] = {}  # the results that were loaded for such calls, by name
        self.refusal = ""  # why code that includes this cannot be stored
        # These are about the function itself.
        self.version: callees.Version | None = None
        self.helper_options: helpers.Options | None = None
        self.filters: Any = None  # the list of warning filters under which its compile began
        self.shared_as = ""  # the kernel's name, if other processes may have the same machine code
        self.key = b""  # and then its key, marshalled, less the toolchain's parts
        self.recipe_key = ""  # and what recipes call that key
        self.parts: dict[int, Trace] = {}  # by serial: the traces that it has absorbed itself
        self._absorbed: set[int] = set()

    def ask(self, subject: Any, args: Any, keywords: tuple[str, ...] = ()) -> bool:
        """Note a question, and say whether it is new."""
        identity = (id(subject), keywords, *map(id, args))
        if identity in self.questions:
            return False
        self.questions[identity] = Question(subject, tuple(args), keywords, index.era)
        return True

    def refuse(self, reason: str) -> None:
        self.refusal = self.refusal or reason

    def absorb(self, other: Trace) -> None:
        """Take in the trace of code that this compile uses. Of two uses of one callee or helper, the first stands."""
        if other.serial not in self._absorbed and other is not self:
            self.questions.update(other.questions)
            self.loaded.update(other.loaded)
            self.callees = {**self.callees, **other.callees, **self.callees}
            self.helpers = {**other.helpers, **self.helpers}
            self.warnings.update(other.warnings)
            self.attributes |= other.attributes
            self.called_by_name |= other.called_by_name
            self.companions.update(other.companions)
            self.refuse(other.refusal)
            self._absorbed.add(other.serial)
            self.parts[other.serial] = other

    def absorb_again(self, other: Trace) -> None:
        """For a trace that has been added to since it was absorbed."""
        self._absorbed.discard(other.serial)
        self.absorb(other)

    def link(self, library: Any) -> None:
        if (trace := of(library)) is not None:
            self.absorb(trace)
        elif library._object_caching_enabled and library._finalized:
            self.refuse(f"it calls {library.name}, {TOO_EARLY}")
        else:
            for inner in getattr(library, "_linking_libraries", ()):
                self.link(inner)


stack: list[Trace] = []  # of the compiles under way, outermost first


def of(library: Any) -> Trace | None:
    return getattr(library, "_jitonce_trace", None)


def attach(library: Any, trace: Trace | None) -> None:
    library._jitonce_trace = trace


def begin(call: Call) -> Trace:
    """Trace until `end`, or at the latest until the call ends."""
    trace = Trace()
    call.defer(lambda: end(trace))
    stack.append(trace)
    return trace


def end(trace: Trace) -> None:
    """A failed attempt counts too: the compile around it took another way because of it."""
    if stack and stack[-1] is trace:
        if len(stack) > 1:
            stack[-2].absorb_again(trace)
        stack.pop()
