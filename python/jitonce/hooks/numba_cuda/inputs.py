"""The parts of a CUDA kernel's key that come from the program. Everything here runs under Numba's compiler lock."""

from __future__ import annotations

from collections.abc import Iterable
from types import FunctionType
from typing import Any

from numba.core import config

from ..barrier import catching
from ..client import Uncachable
from ..numba.keys import values
from ..numba.keys.bytecode import lines, summarise
from ..numba.keys.extensions import index
from ..numba.keys.frozen import frozen_references
from ..numba.keys.graph import Edge, Graph, digest_of
from ..numba.keys.names import ADDRESS, is_toolchain_function, name_of
from ..numba.keys.tables import ByIdentity
from . import describing, toolkit
from .extensions import Extension, Extensions

FAST_CALLEES = "callees with fastmath"  # a part that only some keys have
_LONGEST_TEXT = 60  # a longer value appears as its digest


class Inputs:
    """One look at the program. It is good only while the program's values stand still."""

    def __init__(self) -> None:
        index.update()  # numba/keys consults it, and the built-in target would update it in mid-compile
        self.extensions = Extensions()
        self._edge = describing.Describer(self.extensions).edge
        self._graph = Graph({})
        self._settings = digest_of(repr(toolkit.settings()))

    def parts(self, kernel: Any, args: tuple[Any, ...]) -> dict[str, str]:
        function = kernel.py_func
        readable = ADDRESS.sub("", ", ".join(map(str, args))).replace("__mp_main__", "__main__")
        parts = {
            "function": name_of(function),
            "signature": f"({readable[: 2 * _LONGEST_TEXT]}) {self._digest(values.constant, args)}",
            "code": summarise(function.__code__).digest,
            **{name: self._text(value) for name, value in frozen_references(function).items()},
            **{f"option {name}": self._text(value) for name, value in kernel.targetoptions.items()},
            "all that it refers to": self._digest(values.unit, kernel._compiler),
            "extensions": digest_of(*(self._digest(describing.extension, each) for each in self.extensions.general)),
        }
        reached = self.reach(function, args)
        options = [each.targetoptions for each in (kernel, *reached) if describing.is_jitted(each)]
        if config.CUDA_DEBUGINFO_DEFAULT or any(each.get("debug") or each.get("lineinfo") for each in options):
            codes = [each.__code__ for each in (function, *reached) if _is_programs_function(each)]
            parts["source position"] = digest_of(*(f"{code.co_filename} {lines(code)}" for code in codes))
        options += [getattr(each.code, "_jit_options", {}) for each in reached if type(each) is Extension]
        if any(each.get("fastmath") for each in options[1:]):
            parts[FAST_CALLEES] = "yes"
        return parts

    def reach(self, function: FunctionType, args: tuple[Any, ...]) -> list[Any]:
        """All that a compile of the function may use. The function itself is among them only if it is recursive."""
        roots: list[Edge] = [*self._graph.fingerprint(self._edge(values.body, function)).children]
        roots.append(self._edge(values.constant, args))
        roots += [self._edge(describing.extension, each) for each in self.extensions.general]
        return [value for _, value in self._graph.reach(roots)]

    def version(self, value: FunctionType | Extension) -> str:
        how = describing.extension if isinstance(value, Extension) else values.body
        return self._digest(how, value) + self._settings

    def _digest(self, how: values.Describe, value: Any) -> str:
        return self._graph.digest(self._edge(how, value))

    def _text(self, value: Any) -> str:
        plain = values.plain_text(value)
        return plain if plain and len(plain) <= _LONGEST_TEXT else self._digest(values.constant, value)


class History:
    """What this process has compiled for the GPU.

    Numba keeps each device function and each extension's answer as it first compiled them, and links that code into
    later kernels. If their inputs have changed since, such a kernel is not what its key says. Each signature is
    compiled at its own time, so one function may have code from several versions of its inputs.
    """

    def __init__(self) -> None:
        self.is_whole = True  # false if the target was in use before the hooks came
        self._functions: ByIdentity[set[str]] = ByIdentity()
        self._extensions: dict[tuple[int, int, int], set[str]] = {}  # Numba's registries keep them alive

    def note(self, inputs: Inputs, function: FunctionType, args: tuple[Any, ...]) -> None:
        """Call it as a compile begins. What has no fingerprint gets a version that matches none."""
        used: Iterable[Any] = inputs.extensions.all
        with catching(Exception):
            used = inputs.reach(function, args)
        linked: list[FunctionType | Extension] = [function, *(each for each in used if type(each) is Extension)]
        for value in linked:
            version = "unknown"
            with catching(Exception):
                version = inputs.version(value)
            self._versions(value).add(version)

    def check(self, inputs: Inputs, kernel: Any, args: tuple[Any, ...]) -> None:
        """Raise unless a compile of the kernel would use only code that was made from the present inputs."""
        for value in inputs.reach(kernel.py_func, args):
            if type(value) is Extension:
                name, may_be_unseen = f"an extension of {name_of(value.subject or value.code)}", True
            elif describing.is_jitted(value):
                name, may_be_unseen, value = name_of(value.py_func), bool(value.overloads), value.py_func
            else:
                continue
            if may_be_unseen and not self.is_whole:
                raise Uncachable(f"{name} may have been compiled before jitonce was enabled")
            if (versions := self._versions(value)) and versions != {inputs.version(value)}:
                raise Uncachable(f"{name} changed after this process had compiled code that uses it")

    def _versions(self, value: FunctionType | Extension) -> set[str]:
        if isinstance(value, Extension):  # one lowering may be registered for several signatures
            return self._extensions.setdefault((id(value.subject), id(value.code), id(value.details)), set())
        return self._functions.setdefault(value, set())


def _is_programs_function(value: Any) -> bool:
    return type(value) is FunctionType and not is_toolchain_function(value)


history = History()
