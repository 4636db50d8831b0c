"""Puts off the signatures that a module declares, so that a worker imports it quickly and compiles only its share.

Numba's decorators make an object, add each signature to it, and then close it. A worker notes those calls instead,
and gives the object a class that makes up for them as soon as anything uses it. If a key comes out otherwise than in
the job, as when a callee's global was rebound since, the compile is only wasted: its key says what it read.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

from numba.core import sigutils, typeinfer
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher
from numba.core.registry import CPUDispatcher, cpu_target
from numba.np.ufunc.dufunc import DUFunc
from numba.np.ufunc.gufunc import GUFunc
from numba.np.ufunc.parallel import ParallelGUFuncBuilder, ParallelUFuncBuilder
from numba.np.ufunc.ufuncbuilder import UFuncDispatcher

from ...barrier import transparent
from ...client import Uncachable
from ..entries.frozen_helpers import Binding
from ..keys import values
from ..keys.bytecode import summarise
from ..keys.extensions import index
from ..keys.graph import Edge, Graph
from ..keys.session import session
from ..patching import births
from ..tracing import callees

_BUILDERS = (ParallelUFuncBuilder, ParallelGUFuncBuilder)
_ADDING = {CPUDispatcher: "compile", CFunc: "compile", **dict.fromkeys((DUFunc, GUFunc, *_BUILDERS), "add")}
_CLOSING = ("disable_compile", "build_ufunc")
_DECORATORS = ("numba.core.decorators", "numba.np.ufunc.decorators")

_Types = tuple[tuple[Any, ...], Any]  # of the arguments, and the declared result


class _Deferred:
    """The calls that a decorator made on its object."""

    def __init__(self, kernel: Any) -> None:
        self.kernel = kernel
        self.kind: Any = type(kernel)
        self.signatures: list[tuple[Any, ...]] = []  # the arguments of each call that adds one
        self.closing: list[str] = []
        self.ufunc: Any = None
        self._added: set[int] = set()
        if isinstance(kernel, (CFunc, *_BUILDERS)):
            self.compiler = kernel._compiler if isinstance(kernel, CFunc) else kernel.nb_func
        else:
            self.compiler = values.dispatcher_of(kernel)
        self._own_signature = getattr(kernel, "_sig", None)  # a cfunc's
        # Its globals as they are now. A recursive function's own name is not yet among them, and its key shows that.
        function = self.compiler.py_func
        names = {chain[0] for chain in summarise(function.__code__).globals}
        self._globals = [Binding(function.__globals__, name, None).present() for name in names]

    def note(self, method: str, *args: Any) -> Any:
        if method not in _CLOSING:
            return self.signatures.append(args)
        self.closing.append(method)
        return _LateUfunc(self) if self.kind in _BUILDERS else self.kernel

    def types(self) -> list[_Types]:
        found = (sigutils.normalize_signature(args[0] if args else self._own_signature) for args in self.signatures)
        return [(tuple(args), result) for args, result in found]

    def add_one(self, number: int) -> None:
        """Compile one signature and its loop, and leave the others for later."""
        self._wake()
        try:
            result = self._add(number)
            if result is not None and self.kind is ParallelUFuncBuilder:
                self.kernel.build(result, self.kernel._sigs[-1])
            elif self.kind in (GUFunc, ParallelGUFuncBuilder):
                builder = getattr(self.kernel, "gufunc_builder", self.kernel)
                builder.build(builder._cres[builder._sigs[-1]])
        finally:
            self.sleep()

    def complete(self) -> None:
        self._wake()
        for number in range(len(self.signatures)):
            self._add(number)
        for method in self.closing:
            self.ufunc = getattr(self.kernel, method)()
        if self.kind is CPUDispatcher:  # a caller's key has them in their order
            for args, _ in self.types():
                self.kernel.overloads.move_to_end(args)

    def sleep(self) -> None:
        _waiting[id(self.kernel)] = self
        self.kernel.__class__ = _sleeping(self.kind)

    def _wake(self) -> None:
        _waiting.pop(id(self.kernel), None)
        self.kernel.__class__ = self.kind

    def _add(self, number: int) -> Any:
        if number in self._added:
            return None
        with callees.as_caller(()), contextlib.ExitStack() as stack:
            for binding in self._globals:
                stack.callback(binding.present().bind)
                binding.bind()
            if self.kind is CPUDispatcher:
                stack.enter_context(typeinfer.register_dispatcher(self.kernel))
            result = getattr(self.kernel, _ADDING[self.kind])(*self.signatures[number])
        self._added.add(number)
        return result


_waiting: dict[int, _Deferred] = {}  # by the id of the object, in the order of their making


class _LateUfunc:
    """Stands for the plain NumPy ufunc that target="parallel" gives."""

    def __init__(self, deferred: _Deferred) -> None:
        self._deferred = deferred

    def __getattr__(self, name: str) -> Any:
        if self._deferred.ufunc is None:
            self._deferred.complete()
        return getattr(self._deferred.ufunc, name)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.__getattr__("__call__")(*args, **keywords)


def install() -> None:
    for kind, method in ((Dispatcher, "compile"), (UFuncDispatcher, "_compile_core"), (CFunc, "compile")):
        setattr(kind, method, _after_callees(getattr(kind, method)))
    for kind, method in _ADDING.items():
        setattr(kind, method, _deferring(getattr(kind, method), method))


def waiting() -> list[tuple[Any, list[_Types]]]:
    return [(deferred.compiler, deferred.types()) for deferred in _waiting.values()]


def compile_one(compiler: Any, args: tuple[Any, ...]) -> bool:
    """False if that signature has not been put off. Any others that the function has are then compiled."""
    for deferred in [each for each in _waiting.values() if each.compiler is compiler]:
        declared = [types for types, _ in deferred.types()]
        if args in declared:
            deferred.add_one(declared.index(args))
            return True
        deferred.complete()
    return False


def _is_decorator(depth: int) -> bool:
    return sys._getframe(depth + 1).f_globals.get("__name__") in _DECORATORS


def _deferring(original: Callable[..., Any], method: str) -> Callable[..., Any]:
    @functools.wraps(original)
    @transparent
    def add(self: Any, *args: Any, **keywords: Any) -> Any:
        if type(self) not in _ADDING or not _is_decorator(1) or session.is_open or not births.importing_module():
            return original(self, *args, **keywords)
        deferred = _Deferred(self)
        deferred.sleep()
        return deferred.note(method, *args)

    return add


@functools.cache
def _sleeping(kind: Any) -> type:
    def look(self: Any, name: str) -> Any:
        deferred = _waiting[id(self)]
        if name in (_ADDING[kind], *_CLOSING) and _is_decorator(1):
            return functools.partial(deferred.note, name)
        # Other decorators only copy names. In the middle of a compile it is too late, and Numba sees a lazy function.
        if not (name.startswith("__") or name == "py_func" or session.is_open):
            deferred.complete()
        return kind.__getattribute__(self, name)

    def call(self: Any, *args: Any, **keywords: Any) -> Any:
        if not session.is_open:
            _waiting[id(self)].complete()
        return kind.__call__(self, *args, **keywords)

    members = {"__slots__": (), "__getattribute__": look, "__call__": call}
    return type(kind)(kind.__name__, (kind,), members)  # type: ignore[no-any-return]


def _after_callees(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    @transparent
    def compile_it(self: Any, *args: Any, **keywords: Any) -> Any:
        complete_all_in_reach((values.unit, self._compiler if isinstance(self, CFunc) else self))
        return original(self, *args, **keywords)

    return compile_it


def complete_all_in_reach(*roots: Edge) -> None:
    """A caller's key has its callees' signatures. Looking at all that the key covers makes up for those."""
    if _waiting and not session.is_open:
        with global_compiler_lock, contextlib.suppress(Uncachable):
            cpu_target.target_context.refresh()
            index.update()
            Graph({}).reach(roots)
