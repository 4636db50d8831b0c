"""Reads the symbols of object code. Asking llvmlite for a module's symbols costs several foreign calls for each."""

from __future__ import annotations

import struct
from typing import NamedTuple

from ...client import Uncachable

_MAGIC = b"\x7fELF\x02\x01"  # 64 bits, little-endian
_HEADER = struct.Struct("<40xQ12xH")  # where the sections' headers start, and how many there are
_SECTION = struct.Struct("<4xI16xQQII16x")  # type, offset, size, linked section, and the number of local symbols
_SYMBOL = struct.Struct("<IBxH16x")  # offset of the name, binding and type, section
_SYMBOL_TABLE = 2
_GLOBAL_FUNCTION = 0x12


class Symbols(NamedTuple):
    undefined: list[str]
    defined: list[str]  # less the local ones
    exported: list[str]  # the functions among those that are not weak


def symbols(code: bytes) -> Symbols:
    if not code.startswith(_MAGIC):
        raise Uncachable("its machine code is not in the 64-bit ELF format")
    try:
        return _read(code)
    except (struct.error, ValueError, IndexError, OverflowError) as error:
        raise Uncachable(f"the symbols of its machine code cannot be read: {error}") from None


def _read(code: bytes) -> Symbols:
    start, count = _HEADER.unpack_from(code)
    sections = list(_SECTION.iter_unpack(code[start : start + count * _SECTION.size]))
    ((_, offset, size, linked, local_count),) = (section for section in sections if section[0] == _SYMBOL_TABLE)
    names = sections[linked][1]
    found = Symbols([], [], [])
    for position, kind, section in _SYMBOL.iter_unpack(code[offset + local_count * _SYMBOL.size : offset + size]):
        name = code[names + position : code.index(0, names + position)].decode()
        (found.defined if section else found.undefined).append(name)
        if section and kind == _GLOBAL_FUNCTION:
            found.exported.append(name)
    return found
