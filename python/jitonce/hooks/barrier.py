"""The one barrier between a program and the hooks.

Every entry into a hook, from the program or from its runtime, goes through `guard`. An exception that comes back out is
one of two things:

- The program's own. The runtime's function raised it, as with a compile error, or a signal handler did. It passes
  through untouched.
- Ours: a bug, or a runtime whose internals have moved. It costs one warning. All hooks of that runtime are then
  skipped for the rest of the process, and the runtime's own function answers the call.

A signal handler can raise at any line, a `finally` block's included. So a hook follows two rules. It catches errors
only with `catching`, which lets the program's own pass. And before it changes any state, it gives `Call.defer` the way
to change it back.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found, unused-ignore]
import functools
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType, TracebackType
from typing import Any, TypeVar

from . import load, warn_once

T = TypeVar("T")

_VARARGS = 0x04  # inspect.CO_VARARGS; that module is slow to import

_failed: set[str] = set()
_transparent: set[CodeType] = set()


class Call:
    """One call of a hooked function. A hook gets it as its first argument, and calls it to run the original."""

    __slots__ = ("_undo", "original", "raised", "returned", "runtime", "state")

    def __init__(self, runtime: str, original: Callable[..., Any]) -> None:
        self.runtime, self.original = runtime, original
        self.returned: tuple[Any] | None = None  # what the program gets if the hook fails from here on
        self.raised: type[BaseException] | None = None  # for deferred steps: what is leaving the hook
        self.state: Any = None  # the hook's own, for hooks further down the stack to find by `calls`
        self._undo: list[Callable[[], object]] = []

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        self.returned = (self.original(*args, **keywords),)
        return self.returned[0]

    def defer(self, undo: Callable[[], object]) -> None:
        """Run `undo` on any way out of the hook, latest first. It is run again if it is interrupted."""
        self._undo.append(undo)

    def replace(self, owner: Any, name: str, value: Any) -> None:
        """Set an attribute until the hook ends."""
        self.defer(functools.partial(setattr, owner, name, getattr(owner, name)))
        setattr(owner, name, value)

    def enter(self, context: Any) -> None:
        """Enter a context manager, such as a lock, until the hook ends and later deferred steps have run."""
        entered: list[Any] = []

        def leave() -> None:
            if entered:  # a deferred step can run twice, but a lock must be released once
                entered.pop().__exit__(None, None, None)

        self.defer(leave)
        context.__enter__()
        entered.append(context)

    def unwind(self) -> None:
        while self._undo:
            self._undo[-1]()
            self._undo.pop()

    def unwind_despite_errors(self) -> None:
        while self._undo:
            with catching(Exception) as caught:
                self._undo[-1]()
            self._undo.pop()
            if caught.error is not None:
                stand_aside(self.runtime, caught.error)


def guard(runtime: str, original: Callable[..., Any], hook: Callable[..., Any]) -> Callable[..., Any]:
    """Return a stand-in for `original` that runs `hook(call, *args, **keywords)` behind the barrier.

    If the hook fails before the original has returned, the original is called with the program's arguments.
    For a callback that has no original, pass the function that should answer in that case.
    """

    @functools.wraps(original, updated=())
    def guarded(*args: Any, **keywords: Any) -> Any:
        if runtime in _failed:
            return original(*args, **keywords)
        call = Call(runtime, original)
        try:
            try:
                result = hook(call, *args, **keywords)
            except BaseException as error:
                call.raised = type(error)
                call.unwind_despite_errors()  # an error of ours must not take the place of the program's
                raise
            call.unwind()
            return result
        except BaseException as error:
            call.unwind_despite_errors()  # the first unwinding may be what was interrupted
            if is_the_programs(error):
                raise
            stand_aside(runtime, error)
        return original(*args, **keywords) if call.returned is None else call.returned[0]

    return guarded


def wraps(runtime: str, owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """A decorator that puts its hook, guarded, in the place of `owner.name`."""

    def patch(hook: Callable[..., Any]) -> None:
        guarded = guard(runtime, getattr(owner, name), hook)
        is_static = isinstance(owner, type) and isinstance(_unbound(owner, name), (staticmethod, classmethod))
        setattr(owner, name, staticmethod(guarded) if is_static else guarded)

    return patch


def _unbound(owner: type, name: str) -> Any:
    return next((vars(base)[name] for base in owner.__mro__ if name in vars(base)), None)


def for_program(function: Callable[..., T], /, *args: Any, **keywords: Any) -> T:
    """Do part of the runtime's work other than by calling the original. What it raises is the program's."""
    return function(*args, **keywords)


def transparent(wrapper: Callable[..., T]) -> Callable[..., T]:
    """Mark a function that only passes a call on. An error that comes through it belongs to whoever made that call."""
    _transparent.add(wrapper.__code__)
    return wrapper


class catching:
    """Like `contextlib.suppress`, but it keeps the error in `.error`, and never catches the program's own."""

    def __init__(self, *kinds: type[Exception]) -> None:
        self._kinds = kinds
        self.error: Exception | None = None

    def __enter__(self) -> catching:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        if not isinstance(error, self._kinds) or is_the_programs(error):
            return False
        self.error = error
        return True


def calls() -> Iterator[Call]:
    """The hooked calls that are under way in this thread or greenlet, innermost first."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code is _GUARDED and "call" in frame.f_locals:
            yield frame.f_locals["call"]
        frame = frame.f_back


def has_failed(runtime: str) -> bool:
    return runtime in _failed


def stand_aside(runtime: str, error: BaseException) -> None:
    """Skip a runtime's hooks from now on. Its module may have a `stand_aside`, to keep it off a cache that races."""
    if runtime in _failed:
        return
    _failed.add(runtime)
    hooks = [frame.f_code.co_name for frame in _frames(error.__traceback__) if _is_hook(frame)]
    if is_the_programs(error):
        cause, advice = "the program interrupted it", ""
    else:
        cause, advice = " in ".join([repr(error), *hooks[-1:]]), ". Try a newer jitonce"
    module = None
    with catching(Exception):  # the runtime may have changed beyond this too, and one warning is enough
        module = load(runtime)
        if hasattr(module, "stand_aside"):
            module.stand_aside()
    title = getattr(module, "TITLE", runtime)
    warn_once(runtime, f"cannot hook {title} ({cause}), so this process compiles for itself{advice}")


def is_the_programs(error: BaseException) -> bool:
    """Whether an exception, caught in a hook or in the barrier, must reach the program.

    A hook also calls the runtime for its own ends, as when it loads an entry. What is raised then is ours.
    """
    if not isinstance(error, Exception) or is_from_signal_handler(error):
        return True
    on_its_behalf = False
    for frame in _frames(error.__traceback__)[1:]:
        if frame.f_code is _GUARDED:  # that guard has dealt with our errors, so only the reason for the call matters
            break
        if frame.f_code in _CALLS_FOR_PROGRAM:
            on_its_behalf = True
        elif _is_hook(frame) and frame.f_code not in _transparent:
            on_its_behalf = False
    return on_its_behalf


def is_bug(error: Exception) -> bool:
    """Whether a hook itself used a name or a signature that does not exist. No entry or kernel is to blame for that."""
    frames = _frames(error.__traceback__)
    return isinstance(error, (AttributeError, NameError, TypeError)) and bool(frames) and _is_hook(frames[-1])


def is_from_signal_handler(error: BaseException) -> bool:
    """Python runs a handler as if the interrupted line had called it, so the handler's frame is in the traceback."""
    frames = _frames(error.__traceback__)
    handlers = {_code_of(_signal.getsignal(number)) for number in range(1, _signal.NSIG)}
    if any(frame.f_code in handlers or _takes_signal_and_frame(frame) for frame in frames[1:]):
        return True
    # The runtime may have caught the handler's exception on the way here, and raised another for it.
    cause = error.__cause__ or error.__context__
    caught_on_the_way = cause and cause.__traceback__ and cause.__traceback__.tb_frame in frames[1:]
    return bool(cause and caught_on_the_way and (not isinstance(cause, Exception) or is_from_signal_handler(cause)))


def _code_of(handler: Any) -> CodeType | None:
    while isinstance(handler, functools.partial):
        handler = handler.func
    return getattr(handler, "__code__", None) or getattr(type(handler).__call__, "__code__", None)


def _takes_signal_and_frame(frame: FrameType) -> bool:
    """This finds a handler that put the previous one back before it raised, and so is no longer registered."""
    code, values = frame.f_code, frame.f_locals
    arguments = [values.get(name) for name in code.co_varnames[: code.co_argcount]]
    if code.co_flags & _VARARGS:
        rest = values.get(code.co_varnames[code.co_argcount + code.co_kwonlyargcount])
        arguments += rest if type(rest) is tuple else ()
    return any(type(first) is int and type(second) is FrameType for first, second in zip(arguments, arguments[1:]))


def _frames(traceback: TracebackType | None) -> list[FrameType]:
    frames = []
    while traceback is not None:
        frames.append(traceback.tb_frame)
        traceback = traceback.tb_next
    return frames


def _is_hook(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(f"{__package__}.") and frame.f_globals is not globals()


_GUARDED = guard("", print, print).__code__
_CALLS_FOR_PROGRAM = (Call.__call__.__code__, for_program.__code__)
