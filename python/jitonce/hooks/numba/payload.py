"""Turns machine code and its description into bytes, and back."""

from __future__ import annotations

import copy
import io
import pickle
import re
import sys
from typing import Any

from llvmlite import binding
from numba.core import serialize, types
from numba.core.compiler import CompileResult
from numba.core.environment import Environment, lookup_environment
from numba.core.registry import cpu_target
from numba.np.ufunc import parallel

from ..client import Uncachable
from .contents import addresses
from .names import module_name

_THREAD_SYMBOLS = {
    *("numba_parallel_for", "get_num_threads", "set_num_threads", "get_thread_id"),
    *("get_parallel_chunksize", "set_parallel_chunksize"),
}

_resolved: set[str] = set()


def imported_symbols(library: Any, *, extended: bool) -> list[str]:
    """What the code needs from its process. Raises if it would work in no other."""
    if library.has_dynamic_globals:
        raise Uncachable("it holds an address: of a ctypes or cffi function, a large global array, or a Python object")
    module = library._final_module
    if extended and _holds_address(str(module)):
        raise Uncachable("an extension compiled an address into it")
    variables = list(module.global_variables)
    if any(variable.name.startswith(".numba.unresolved$") for variable in variables):
        raise Uncachable("it or a callee recurses through another function or signature")
    names = [symbol.name for symbol in (*module.functions, *variables) if symbol.is_declaration]
    return [name for name in names if _is_resolved(name)]


def link(symbols: list[str]) -> None:
    """LLVM aborts the process over a symbol that it cannot find."""
    if not _THREAD_SYMBOLS.isdisjoint(symbols):
        parallel._launch_threads()
    for name in symbols:
        if not _is_resolved(name):
            raise Uncachable(f"it calls {name}, which only a compile makes available")


def dump_result(result: Any, function: Any, args: tuple[Any, ...]) -> bytes:
    if not all(lifted.can_cache for lifted in result.lifted):
        raise Uncachable("it runs in object mode with lifted loops")
    description = copy.copy(result.fndesc)
    description.global_dict = None
    library, _, *middle, _ = result._replace(fndesc=description)._reduce()
    # Numba leaves out the environments of functions that have no module, and their callers fail without.
    found = (lookup_environment(variable.name) for variable in result.library._final_module.global_variables)
    environments = tuple(environment for environment in found if environment is not None)
    generator = None
    if isinstance(result.signature.return_type, types.Generator):
        generator = copy.copy(result.target_context.get_generator_desc(result.signature.return_type))
        generator.typemap = generator.calltypes = generator.global_dict = None
    output = io.BytesIO()
    _Pickler(output, (function, *args)).dump(((library, description, *middle, environments), generator))
    return output.getvalue()


def load_result(data: bytes, function: Any, args: tuple[Any, ...]) -> Any:
    # A kernel from a spawned child knows the program's classes by this name.
    sys.modules.setdefault("__mp_main__", sys.modules["__main__"])
    fields, generator = _Unpickler(io.BytesIO(data), (function, *args)).load()
    result = CompileResult._rebuild(cpu_target.target_context, *fields)
    # A recursive call with other argument types is linked by name, to what Numba has seen defined.
    result.library.codegen._rtlinker._defined.add(result.fndesc.mangled_name)
    if generator is not None:
        result.target_context.insert_generator(result.signature.return_type, generator, [result.library])
    return result


def dump_library(name: str, library: Any) -> bytes:
    state = library.serialize_using_object_code()
    return pickle.dumps((name, imported_symbols(library, extended=False), state))


def load_library(data: bytes) -> tuple[str, Any]:
    name, symbols, state = pickle.loads(data)
    link(symbols)
    return name, cpu_target.target_context.codegen().unserialize_library(state)


def _holds_address(code: str) -> bool:
    """Numba marks the addresses that it compiles in. An extension may not."""
    numbers = map(int, re.findall(r"i64 (\d{6,})", code))
    return bool(re.search(r"inttoptr \(i64 \d{8,} to", code)) or not addresses.isdisjoint(numbers)


def _is_resolved(name: str) -> bool:
    if name not in _resolved and binding.address_of_symbol(name):
        _resolved.add(name)
    return name in _resolved


class _Pickler(serialize.NumbaPickler):
    """Refers to the function and its argument types, which the loading process has: copies would not do."""

    def __init__(self, output: io.BytesIO, given: tuple[Any, ...]) -> None:
        super().__init__(output, protocol=4)
        self._positions = {id(value): position for position, value in enumerate(given)}

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, Environment):
            return module_name(value.globals.get("__name__")), value.env_name, value.consts
        return self._positions.get(id(value))


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: io.BytesIO, given: tuple[Any, ...]) -> None:
        super().__init__(data)
        self._given = given
        self._environments: list[Any] = []  # Numba's table of them is weak

    def persistent_load(self, reference: Any) -> Any:
        if isinstance(reference, int):
            return self._given[reference]
        module, name, constants = reference
        environment = lookup_environment(name)
        if environment is None:
            environment = Environment(
                vars(sys.modules[module]) if module in sys.modules else self._given[0].__globals__
            )
            environment.consts[:] = constants
            environment.env_name = name
            Environment._memo[name] = environment
            self._environments.append(environment)
        return environment
