"""The parts of a loaded kernel, which answer inspection as those of a compiled one do.

The LLVM code is in the entry. The rest, such as `metadata` and the types of variables, is too large to store, so the
first look at it compiles the function again.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from llvmlite import binding, ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompileResult
from numba.core.funcdesc import PythonFunctionDescriptor

from ..tracing import recursion

if TYPE_CHECKING:
    from .code import Library


class LoadedLibrary(JITCodeLibrary):
    """Its bitcode is parsed only for a caller that is compiled, or for a program that looks at it."""

    compile_again: Callable[[], Any]
    _final_module: Any
    _shared_module: Any
    _empty_module: Any = None

    def __init__(self, codegen: Any, stored: Library) -> None:
        """Link the object code. LLVM's engine asks for it in place of compiling `_final_module`, which is empty."""
        super().__init__(codegen, stored.name)
        self.stored = stored
        if stored.by_name:  # Numba makes room for the address of each function that a module declares in this way
            self._final_module = binding.parse_assembly(_declaring(stored.by_name, codegen, stored.name))
        self.enable_object_caching()
        self._set_compiled_object(stored.object_code)
        self._finalize_final_module()
        self._compiled_object, self._dynamic_globals = stored.object_code, stored.variables
        codegen._engine._defined_symbols.update(stored.defined)
        codegen._rtlinker._defined.update(stored.exported)
        codegen._rtlinker.resolve(codegen._engine)

    @cached_property
    def compiled(self) -> Any:
        """The CompileResult of a real compile. Its code is never run."""
        return self.compile_again()

    def get_function(self, name: str) -> Any:
        self._sentry_cache_disable_inspection()
        return super().get_function(name)

    def get_defined_functions(self) -> Any:
        self._sentry_cache_disable_inspection()
        return super().get_defined_functions()

    def _get_module_for_linking(self) -> Any:
        """As Numba's own: several callers may bring the same function, and one that is inlined everywhere may go."""
        if self._shared_module is None:
            module = binding.parse_bitcode(self.stored.bitcode)
            for name in self.stored.exported:
                with suppress(NameError):  # an extension's alias or assembly, which Numba leaves alone too
                    module.get_function(name).linkage = "linkonce_odr"
            self._shared_module = module
        return self._shared_module

    def _sentry_cache_disable_inspection(self) -> None:
        """Numba calls this before it shows `_final_module`."""
        if self._empty_module is None:
            module = binding.parse_bitcode(self.stored.bitcode)
            module.name = self._final_module.name
            self._empty_module, self._final_module = self._final_module, module  # LLVM's engine still holds the first


def _declaring(functions: list[str], codegen: Any, name: str) -> str:
    module = codegen._create_empty_module(name)
    for function in functions:
        ir.GlobalVariable(module, ir.IntType(8).as_pointer(), recursion.PREFIX + function).linkage = "external"
    return str(module)


class LoadedDescriptor(PythonFunctionDescriptor):
    __slots__ = ("library",)
    library: LoadedLibrary

    def __init__(self, fields: dict[str, Any], global_dict: Any) -> None:
        for name, value in {**fields, "global_dict": global_dict}.items():
            setattr(self, name, value)

    def __getattr__(self, name: str) -> Any:
        if name not in ("typemap", "calltypes"):
            raise AttributeError(name)
        return getattr(self.library.compiled.fndesc, name)


class LoadedResult(CompileResult):
    __slots__ = ()

    @property
    def metadata(self) -> Any:
        return self.library.compiled.metadata

    @property
    def type_annotation(self) -> Any:
        return self.library.compiled.type_annotation


class LoadedBlock:
    """The body of a `with objmode`. Machine code asks it for its entry point, as it would ask Numba's dispatcher."""

    def __init__(self, result: LoadedResult) -> None:
        self.overloads = {(): result}

    def compile(self, _: Any) -> Any:
        return self.overloads[()].entry_point
