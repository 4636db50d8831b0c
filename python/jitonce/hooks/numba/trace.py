"""What a compile consulted. A trace stays with its machine code, and passes to all code that links to it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from ..barrier import Call
from .extensions import index

if TYPE_CHECKING:
    from .callees import Use, Version


class Question(NamedTuple):
    """One look-up by Numba's type inference or lowering."""

    subject: Any
    args: tuple[Any, ...]  # ends with the values of the keywords
    keywords: tuple[str, ...]
    era: int


class Trace:
    def __init__(self) -> None:
        self.questions: dict[tuple[Any, ...], Question] = {}  # by ids: hashing a Numba type is slow
        self.loaded: dict[bytes, int] = {}  # the stored questions of loaded kernels, and the era of loading
        self.callees: dict[int, Use] = {}
        self.version: Version | None = None  # of the function itself
        self.refusal = ""  # why code that includes this cannot be stored
        self.shared_as = ""  # the kernel's name, if other processes may have the same machine code
        self._absorbed: set[Trace] = set()

    def ask(self, subject: Any, args: Any, keywords: tuple[str, ...] = ()) -> bool:
        """Note a question, and say whether it is new."""
        identity = (id(subject), keywords, *map(id, args))
        if identity in self.questions:
            return False
        self.questions[identity] = Question(subject, tuple(args), keywords, index.era)
        return True

    def absorb(self, other: Trace) -> None:
        if other not in self._absorbed and other is not self:
            self._absorbed.add(other)
            self.questions.update(other.questions)
            self.loaded.update(other.loaded)
            self.callees = {**other.callees, **self.callees}
            self.refusal = self.refusal or other.refusal

    def adopt(self, other: Trace) -> None:
        """Absorb a trace again, after it has been added to."""
        self._absorbed.discard(other)
        self.absorb(other)

    def link(self, library: Any) -> None:
        if (trace := of(library)) is not None:
            self.absorb(trace)
        elif library._object_caching_enabled and library._finalized:
            self.refusal = self.refusal or f"it calls {library.name}, which was compiled before jitonce was enabled"
        else:
            for inner in getattr(library, "_linking_libraries", ()):
                self.link(inner)


stack: list[Trace] = []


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
            stack[-2].adopt(trace)
        stack.pop()
