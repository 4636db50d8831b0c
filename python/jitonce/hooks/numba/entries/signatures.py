"""Gives callees the signatures that a compile of their loaded caller would have given them.

A ufunc gets its loop at once, since NumPy chooses among the loops that exist. A jitted function is only promised its
signature, because loading every callee would cost more than Numba's own cache does, and few programs ever look.
The promise is kept, by an ordinary request for that signature, when the function is called or its signatures are read.
"""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any

from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher
from numba.np.ufunc.dufunc import DUFunc

from ...barrier import Call, for_program, guard
from ..keys.names import HOOKS
from ..keys.values import dispatcher_of
from ..tracing import callees, warned

_ATTRIBUTE = "_jitonce_promised"
# Methods of Dispatcher that first compile or load the signature that they want, and have no use for any other.
_SINGLE_LOOKS = {"add_overload", "compile", "get_call_template", "get_compile_result", "get_overload"}


class _Promised:
    """While a dispatcher has this, it has no `overloads` of its own, so that Python asks `Overloads` for them."""

    def __init__(self, overloads: Any) -> None:
        self.overloads = overloads
        self.order: dict[tuple[Any, ...], Any] = {}  # argument types as they came, each with its declared result

    def add(self, args: tuple[Any, ...], return_type: Any) -> None:
        for present in list(self.overloads):
            self.order.setdefault(present, None)
        self.order.setdefault(args, return_type)


class Overloads:
    """Keeps a dispatcher's promises when anything looks at its signatures, other than to find a particular one."""

    def __get__(self, dispatcher: Any, owner: Any = None) -> Any:
        if dispatcher is None:
            return self
        promised = vars(dispatcher).get(_ATTRIBUTE)
        if promised is None:
            raise AttributeError("overloads")
        if not _wants_one_signature(sys._getframe(1)):
            keep_promises(dispatcher)
        return promised.overloads


def give(kernel: Any, version: callees.Version) -> None:
    dispatcher = dispatcher_of(kernel)
    if version.types is None:
        return
    args, return_type = version.types
    if isinstance(kernel, Dispatcher):
        if kernel._can_compile and args not in kernel.overloads:
            attributes = vars(kernel)
            attributes.setdefault(_ATTRIBUTE, _Promised(kernel.overloads)).add(args, return_type)
            attributes.pop("overloads", None)
    elif not kernel._frozen and all(present.args != args for present in dispatcher.overloads):
        _add_loop(kernel, args, version.state.inherited)


def _wants_one_signature(frame: FrameType) -> bool:
    if frame.f_code.co_name == "nopython_signatures" and frame.f_back is not None:
        frame = frame.f_back
    module = str(frame.f_globals.get("__name__"))
    return module.startswith(HOOKS) or (module == Dispatcher.__module__ and frame.f_code.co_name in _SINGLE_LOOKS)


def _keep_promises(call: Call, dispatcher: Any) -> None:
    call.enter(global_compiler_lock)
    attributes = vars(dispatcher)
    if (promised := attributes.get(_ATTRIBUTE)) is not None and not dispatcher.is_compiling:
        order = {**promised.order, **{args: None for args in promised.overloads if args not in promised.order}}
        for args, return_type in order.items():
            if args not in promised.overloads and dispatcher._can_compile:
                for_program(dispatcher.compile, args if return_type is None else return_type(*args))
        for args in order:
            if args in promised.overloads:
                promised.overloads.move_to_end(args)
        attributes["overloads"] = promised.overloads
        attributes.pop(_ATTRIBUTE, None)


def _add_loop_as_caller(call: Call, ufunc: Any, args: tuple[Any, ...], inherited: callees.Inherited) -> None:
    call.enter(callees.as_caller(inherited))
    add = ufunc._compile_for_argtys if isinstance(ufunc, DUFunc) else ufunc.add
    warned.quietly(add, args)  # the caller's load has shown its warnings


keep_promises = guard("numba", lambda dispatcher: None, _keep_promises)
_add_loop = guard("numba", lambda ufunc, args, inherited: None, _add_loop_as_caller)
