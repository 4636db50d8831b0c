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
from ..keys import pointers
from ..keys.contents import is_plain
from ..keys.names import is_toolchain, module_name
from ..tracing import recursion
from . import addresses, elf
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
    name: str
    object_code: bytes
    bitcode: bytes  # for callers to inline
    imported: list[str]  # the symbols that it needs from its process
    by_name: list[str]  # the functions that it calls by name: see tracing/recursion.py
    defined: list[str]
    exported: list[str]

    @classmethod
    def of(cls, library: Any, *, extended: bool = False) -> Library:
        """Raise if the code would work in no other process. `extended` says that the program's extensions made some."""
        if isinstance(library, LoadedLibrary):
            return library.stored
        library._ensure_finalized()
        module, object_code = library._final_module, library._get_compiled_object()
        if extended and _holds_address(str(module)):
            raise Unportable("an extension compiled an address into it")
        undefined, defined, exported = elf.symbols(object_code)
        if any(name.startswith(("_ZN", "cfunc.")) and not _is_resolved(name) for name in undefined):
            raise Unportable("an extension calls other compiled code by a symbol that each process names anew")
        by_name = [name.removeprefix(recursion.PREFIX) for name in undefined if name.startswith(recursion.PREFIX)]
        imported = list(filter(_is_resolved, undefined))
        return cls(library.name, object_code, module.as_bitcode(), imported, by_name, defined, exported)

    @property
    def variables(self) -> list[str]:
        """Those that hold addresses."""
        return [name for name in self.defined if name.startswith(addresses.PREFIX)]

    def load(self) -> LoadedLibrary:
        if not _THREAD_SYMBOLS.isdisjoint(self.imported):
            parallel._launch_threads()
        for name in self.imported:
            if not _is_resolved(name):  # LLVM would abort the process
                raise Uncachable(f"it calls {name}, which only a compile makes available")
        return LoadedLibrary(cpu_target.target_context.codegen(), self)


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
        found = [result.environment, *map(lookup_environment, library.defined)]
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
        """Do as CompileResult._rebuild does, but leave the bitcode unparsed."""
        context = cpu_target.target_context
        for initialise in self.initialisers:
            initialise()
        descriptor = LoadedDescriptor(self.descriptor, self.namespace and self.namespace.__globals__)
        environments = {name: self._environment(name, descriptor) for name in self.environments}
        library = descriptor.library = self.library.load()
        result: LoadedResult = LoadedResult(*[None] * len(LoadedResult._fields))._replace(
            typing_context=context.typing_context,
            target_context=context,
            entry_point=context.get_executable(library, descriptor, environments[descriptor.env_name]),
            signature=self.signature,
            objectmode=self.object_mode,
            lifted=(),
            fndesc=descriptor,
            library=library,
            environment=environments[descriptor.env_name],
            reload_init=self.initialisers,
            referenced_envs=tuple(environments.values()),
        )
        for name, environment in environments.items():
            library.codegen.set_env(name, environment)
        if self.generator is not None:
            context.insert_generator(self.signature.return_type, self.generator, [library])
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
        library = Library.of(result.library, extended=True)
        return not (library.variables or library.by_name or _has_lifted_loops(result))
    return False


def dump_loop(name: str, library: Any) -> bytes:
    return pickle.dumps((name, tuple(Library.of(library))))


def load_loop(data: bytes) -> tuple[str, Any]:
    name, fields = pickle.loads(data)
    library = Library(*fields)
    if not addresses.are_bound(library.variables):  # those of its kernel are
        raise Uncachable("it holds an address of its own")
    return name, library.load()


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
    code = re.sub(rf"^@{re.escape(addresses.PREFIX)}.*", "", code, flags=re.MULTILINE)
    numbers = set(map(int, re.findall(r"i64 (\d{6,})", code)))
    if re.search(r"inttoptr \(i64 \d{8,} to", code) or not pointers.addresses.isdisjoint(numbers):
        return True
    large = [number for number in numbers if number in _HIGH_ADDRESSES]
    maps = re.findall(rb"^(\w+)-(\w+)", Path("/proc/self/maps").read_bytes(), re.MULTILINE) if large else []
    return any(int(start, 16) <= number < int(end, 16) for start, end in maps for number in large)


def _is_resolved(name: str) -> bool:
    if name not in _resolved and binding.address_of_symbol(name):
        _resolved.add(name)
    return name in _resolved
