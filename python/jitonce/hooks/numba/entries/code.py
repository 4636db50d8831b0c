"""Machine code with its description, in a form that can be pickled."""

from __future__ import annotations

import builtins
import copy
import pickle
import re
import sys
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

from llvmlite import binding
from numba.core import funcdesc, types
from numba.core.environment import Environment, lookup_environment
from numba.core.registry import cpu_target
from numba.np.ufunc import parallel

from ...barrier import catching
from ...client import Uncachable
from ..keys.contents import addresses, is_plain
from ..keys.names import is_toolchain, module_name
from .live import References, Unstorable
from .loaded import LoadedDescriptor, LoadedLibrary, LoadedResult

_THREAD_SYMBOLS = {
    *("numba_parallel_for", "get_num_threads", "set_num_threads", "get_thread_id"),
    *("get_parallel_chunksize", "set_parallel_chunksize"),
}
# An ordinary constant may well equal a low address, but hardly one of these that is in use.
_HIGH_ADDRESSES = range(2**40, 2**56)
_UNSTORED_FIELDS = ("typemap", "calltypes", "global_dict")

_resolved: set[str] = set()


class Unportable(Unstorable):
    """The machine code would work in no other process, whichever cache kept it."""


class Library(NamedTuple):
    state: tuple[Any, ...]  # Numba's own: the name, the object code, and the bitcode that callers inline
    imported: list[str]  # the symbols that it needs from its process
    exported: list[str]

    @classmethod
    def of(cls, library: Any, *, extended: bool = False) -> Library:
        """Raise if the code would work in no other process. `extended` says that the program's extensions made some."""
        if library.has_dynamic_globals:
            raise Unportable(
                "it holds an address: of a ctypes or cffi function, a large global array, or a Python object"
            )
        module = library._get_module_for_linking()
        if extended and _holds_address(str(module)):
            raise Unportable("an extension compiled an address into it")
        variables = list(module.global_variables)
        if any(variable.name.startswith(".numba.unresolved$") for variable in variables):
            raise Unportable("it or a callee recurses through another function or signature")
        declared = [symbol.name for symbol in (*module.functions, *variables) if symbol.is_declaration]
        if any(name.startswith(("_ZN", "cfunc.")) and not _is_resolved(name) for name in declared):
            raise Unportable("an extension calls other compiled code by a symbol that each process names anew")
        exported = [each.name for each in library.get_defined_functions() if each.linkage == binding.Linkage.external]
        return cls(library.serialize_using_object_code(), list(filter(_is_resolved, declared)), exported)

    @property
    def object_code(self) -> bytes:
        code: bytes = self.state[2][0]
        return code

    def provide_symbols(self) -> None:
        """Call this before a load: LLVM aborts the process over a symbol that it cannot find."""
        if not _THREAD_SYMBOLS.isdisjoint(self.imported):
            parallel._launch_threads()
        for name in self.imported:
            if not _is_resolved(name):
                raise Uncachable(f"it calls {name}, which only a compile makes available")


class Code(NamedTuple):
    """What Numba's CompileResult needs, for a kernel or for an object-mode block."""

    library: Library
    descriptor: dict[str, Any]
    signature: Any
    object_mode: bool
    environments: dict[str, tuple[str, list[Any]]]  # its own and its callees', by name: a module's name, and constants
    namespace: Any  # for object mode outside any module: the function whose globals it looks up
    initialisers: list[Any]
    generator: Any

    @classmethod
    def of(cls, result: Any, references: References, *, extended: bool = False) -> Code:
        if _has_lifted_loops(result):
            raise Unportable("it runs in object mode with lifted loops")
        library = Library.of(result.library, extended=extended)
        fields = [name for name in funcdesc.FunctionDescriptor.__slots__ if name not in _UNSTORED_FIELDS]
        descriptor = {name: getattr(result.fndesc, name) for name in fields}
        descriptor["modname"] = module_name(descriptor["modname"])
        variables = result.library._get_module_for_linking().global_variables
        found = [result.environment, *(lookup_environment(variable.name) for variable in variables)]
        environments = {each.env_name: _contents(each, references) for each in found if each is not None}
        namespace = _function_with(result.fndesc.global_dict, references) if result.objectmode else None
        generator = None
        if isinstance(result.signature.return_type, types.Generator) and not result.objectmode:
            generator = copy.copy(result.target_context.get_generator_desc(result.signature.return_type))
            generator.typemap = generator.calltypes = generator.global_dict = None
        initialisers = list(result.reload_init or ())
        return cls(
            library, descriptor, result.signature, result.objectmode, environments, namespace, initialisers, generator
        )

    def is_taken(self) -> bool:
        """Whether this process has the same machine code already, at work on other objects."""
        for name, (_, constants) in self.environments.items():
            present = lookup_environment(name)
            if present is not None and any(_is_other(*pair) for pair in zip(constants, present.consts)):
                return True
        own = lookup_environment(self.descriptor["env_name"])
        return own is not None and self.namespace is not None and own.globals is not self.namespace.__globals__

    def load(self) -> LoadedResult:
        context = cpu_target.target_context
        self.library.provide_symbols()
        descriptor = LoadedDescriptor(self.descriptor, self.namespace and self.namespace.__globals__)
        environments = {name: self._environment(name, descriptor) for name in self.environments}
        result: LoadedResult = LoadedResult._rebuild(
            *(context, self.library.state, descriptor, environments[descriptor.env_name], self.signature),
            *(self.object_mode, (), None, self.initialisers, tuple(environments.values())),
        )
        descriptor.library = LoadedLibrary.adopt(result.library, self.library.object_code, self.library.exported)
        # A recursive call with other argument types is linked by name, to what Numba has seen defined.
        result.library.codegen._rtlinker._defined.add(descriptor.mangled_name)
        if self.generator is not None:
            context.insert_generator(self.signature.return_type, self.generator, [result.library])
        return result

    def _environment(self, name: str, descriptor: Any) -> Any:
        environment = lookup_environment(name)
        if environment is None:
            module, constants = self.environments[name]
            is_own = name == descriptor.env_name
            environment = Environment(
                descriptor.lookup_globals() if is_own else vars(sys.modules.get(module, builtins))
            )
            environment.consts[:] = constants
            environment.env_name = name
            Environment._memo[name] = environment
        return environment


def is_portable(result: Any) -> bool:
    """Whether Numba's own cache would keep it, and another process could then run it."""
    with catching(Unportable):
        Library.of(result.library, extended=True)
        return not _has_lifted_loops(result)
    return False


def dump_loop(name: str, library: Any) -> bytes:
    return pickle.dumps((name, tuple(Library.of(library))))


def load_loop(data: bytes) -> tuple[str, Any]:
    name, fields = pickle.loads(data)
    library = Library(*fields)
    library.provide_symbols()
    return name, cpu_target.target_context.codegen().unserialize_library(library.state)


def _has_lifted_loops(result: Any) -> bool:
    """`lifted` also lists the `with` blocks, and has None for one that needs no function of its own."""
    return any(lifted is not None and not lifted.can_cache for lifted in result.lifted)


def _contents(environment: Any, references: References) -> tuple[str, list[Any]]:
    """Machine code works on an environment's constants themselves, such as the lists in an object-mode closure."""
    for constant in environment.consts:
        if not is_plain(constant) and (references.places.of(constant) or not _is_numbas_own(constant)):
            references.number(constant)
    return module_name(environment.globals.get("__name__")), list(environment.consts)


def _is_numbas_own(constant: Any) -> bool:
    """Such as its marker for an unassigned variable, or a builtin function that stands for an operator."""
    module = getattr(constant, "__module__", None)
    return module is not None and is_toolchain(module)


def _is_other(stored: Any, present: Any) -> bool:
    is_marker = type(stored).__module__.startswith("numba.core.") and not callable(stored)
    return stored is not present and not is_plain(stored) and not (is_marker and type(present) is type(stored))


def _function_with(namespace: dict[str, Any] | None, references: References) -> FunctionType | None:
    if namespace is None:
        return None
    for _, value in references.places.edges:
        if type(value) is FunctionType and value.__globals__ is namespace:
            references.number(value)
            return value
    raise Unstorable("it runs in object mode, with globals that another process would have no way to find")


def _holds_address(code: str) -> bool:
    """Numba marks the addresses that it compiles in. An extension may not."""
    numbers = set(map(int, re.findall(r"i64 (\d{6,})", code)))
    if re.search(r"inttoptr \(i64 \d{8,} to", code) or not addresses.isdisjoint(numbers):
        return True
    large = [number for number in numbers if number in _HIGH_ADDRESSES]
    maps = re.findall(rb"^(\w+)-(\w+)", Path("/proc/self/maps").read_bytes(), re.MULTILINE) if large else []
    return any(int(start, 16) <= number < int(end, 16) for start, end in maps for number in large)


def _is_resolved(name: str) -> bool:
    if name not in _resolved and binding.address_of_symbol(name):
        _resolved.add(name)
    return name in _resolved
