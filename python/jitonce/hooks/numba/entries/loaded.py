"""The parts of a loaded kernel, which answer inspection as those of a compiled one do.

The LLVM code is in the entry. The rest, such as `metadata` and the types of variables, is too large to store, so the
first look at it compiles the function again.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompileResult
from numba.core.funcdesc import PythonFunctionDescriptor


class LoadedLibrary(JITCodeLibrary):
    compile_again: Callable[[], Any]
    _exported: list[str]
    _final_module: Any
    _empty_module: Any = None

    @classmethod
    def adopt(cls, library: Any, object_code: bytes, exported: list[str]) -> Any:
        library.__class__ = cls
        library._compiled_object, library._exported = object_code, exported
        return library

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

    def _sentry_cache_disable_inspection(self) -> None:
        """Numba calls this before it shows `_final_module`, which a load leaves empty.

        The module that callers link is the same, except that it exports nothing.
        """
        if self._empty_module is None:
            module = self._shared_module.clone()
            module.name = self._final_module.name
            for name in self._exported:
                module.get_function(name).linkage = "external"
            self._empty_module, self._final_module = self._final_module, module  # LLVM's engine still holds the first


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
