"""What a code object does and which names it reads, apart from where its source lies."""

from __future__ import annotations

import dis
import sys
from opcode import opmap
from types import CodeType
from typing import NamedTuple

from .graph import digest_of
from .tables import ByIdentity

Chain = tuple[str, ...]  # a name and the attributes read from it: helper.K

_GLOBAL_SHIFT = int(sys.version_info >= (3, 11))
_ATTRIBUTE_SHIFTS = {opmap["LOAD_ATTR"]: int(sys.version_info >= (3, 12)), opmap.get("LOAD_METHOD", -1): 0}
_GLOBAL_SHIFTS = {opmap["LOAD_GLOBAL"]: _GLOBAL_SHIFT, opmap["LOAD_NAME"]: 0}
_CELL_LOADS = {opmap.get(name) for name in ("LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF")}
_CACHE, _EXTENDED_ARG = opmap.get("CACHE"), opmap["EXTENDED_ARG"]
_IMPORT_NAME, _RAISE = opmap["IMPORT_NAME"], opmap["RAISE_VARARGS"]


class Summary(NamedTuple):
    """Of a code object together with those nested in it."""

    digest: str
    globals: list[Chain]
    cells: list[Chain]
    imports: list[str]
    words: set[str]  # every name and string constant


_summaries: ByIdentity[Summary] = ByIdentity()


def summarise(code: CodeType) -> Summary:
    return _summaries.get(code) or _summaries.setdefault(code, _summarise(code))


def lines(code: CodeType) -> str:
    """Where in its file each instruction stands."""
    table = code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab
    return f"{code.co_firstlineno} {table.hex()}"


def outside_with(code: CodeType) -> tuple[list[Chain], list[Chain]]:
    """The globals and the cells that are read anywhere but in the body of a `with`."""
    raw = bytearray(code.co_code)
    for start, end in _with_bodies(code):
        raw[start:end] = bytes([opmap["NOP"], 0]) * ((end - start) // 2)
    global_chains, cell_chains, _ = _scan(code, raw)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            global_chains += summarise(inner).globals
            cell_chains += summarise(inner).cells
    return sorted(set(global_chains)), sorted({chain for chain in cell_chains if chain[0] in code.co_freevars})


def _with_bodies(code: CodeType) -> list[tuple[int, int]]:
    """Ranges of offsets. They may leave out some of a body, and never hold more."""
    raw = code.co_code
    if sys.version_info >= (3, 11):
        handlers = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
        return [(item.start, item.end) for item in handlers if raw[item.target + 2] == opmap["WITH_EXCEPT_START"]]
    else:
        operations = raw[::2]
        starts = [position for position, operation in enumerate(operations) if operation == opmap["SETUP_WITH"]]
        return [(2 * start, 2 * max(start, operations.find(opmap["POP_BLOCK"], start))) for start in starts]


def _summarise(code: CodeType) -> Summary:
    global_chains, cell_chains, imports = _scan(code, code.co_code)
    words = {*code.co_names, *(constant for constant in code.co_consts if isinstance(constant, str))}
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner = summarise(constant)
            global_chains += inner.globals
            cell_chains += inner.cells
            imports += inner.imports
            words |= inner.words
    shape = (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags)
    names = (code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars)
    digest = digest_of(
        repr((shape, names, getattr(code, "co_exceptiontable", b""))),
        code.co_code.hex(),
        _constant(code.co_consts),
        lines(code) if _RAISE in code.co_code[::2] else "",  # Numba compiles in the line of a raise
    )
    cell_chains = [chain for chain in cell_chains if chain[0] in code.co_freevars]
    return Summary(digest, sorted(set(global_chains)), sorted(set(cell_chains)), sorted(set(imports)), words)


def _scan(code: CodeType, raw: bytes | bytearray) -> tuple[list[Chain], list[Chain], list[str]]:
    """Several times faster than `dis`, which a warm start would notice."""
    cell_names = code.co_cellvars + code.co_freevars
    if sys.version_info >= (3, 11):
        cell_names = tuple(dict.fromkeys(code.co_varnames + cell_names))
    global_chains: list[list[str]] = []
    cell_chains: list[list[str]] = []
    imports = []
    chain: list[str] | None = None
    high = 0
    for operation, low in zip(raw[::2], raw[1::2]):
        if operation == _CACHE:
            continue
        argument, high = high | low, 0
        if operation == _EXTENDED_ARG:
            high = argument << 8
        elif operation in _GLOBAL_SHIFTS:
            global_chains.append(chain := [code.co_names[argument >> _GLOBAL_SHIFTS[operation]]])
        elif operation in _CELL_LOADS:
            cell_chains.append(chain := [cell_names[argument]])
        elif chain and operation in _ATTRIBUTE_SHIFTS:
            chain.append(code.co_names[argument >> _ATTRIBUTE_SHIFTS[operation]])
        else:
            chain = None
            if operation == _IMPORT_NAME:
                imports.append(code.co_names[argument])
    return list(map(tuple, global_chains)), list(map(tuple, cell_chains)), imports


def _constant(value: object) -> str:
    if isinstance(value, CodeType):
        return summarise(value).digest
    if isinstance(value, tuple):
        return f"({','.join(map(_constant, value))})"
    if isinstance(value, frozenset):
        return f"{{{','.join(sorted(map(_constant, value)))}}}"
    return hex(value) if type(value) is int else repr(value)
