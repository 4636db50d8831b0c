"""Values that machine code reaches by their address: large or strided arrays, and functions outside Numba.

An address differs in every process, and the data behind it may change at any time, so neither can be in a key. Yet two
such values are not interchangeable: a callee keeps the array that it was compiled with after the program has bound its
variable to another. So values that look alike are numbered in the order in which this process meets them, and the
number is part of the description. Within a process, equal digests then mean the same addresses.
"""

from __future__ import annotations

import ctypes
import os
from _ctypes import CFuncPtr
from collections import Counter
from functools import cache
from types import BuiltinFunctionType
from typing import Any

import numpy as np
from numba.core.ccallback import CFunc
from numba.core.typing import cffi_utils

from .tables import ByIdentity

_LARGEST_FROZEN_ARRAY = 10**6  # bytes, as in Numba's make_constant_array

_counts: Counter[str] = Counter()  # by description
_numbers: ByIdentity[dict[str, int]] = ByIdentity()  # an array's description can change in place
_names: dict[int, str] = {}  # by address

addresses: set[int] = set()  # of the foreign functions and libraries that have been fingerprinted


class _SymbolInfo(ctypes.Structure):
    """Dl_info."""

    _fields_ = (
        *(("file", ctypes.c_char_p), ("base", ctypes.c_size_t)),
        *(("symbol", ctypes.c_char_p), ("start", ctypes.c_size_t)),
    )


def is_read_in_place(value: Any) -> bool:
    """Whether it is an array that Numba does not copy into machine code."""
    return isinstance(value, np.ndarray) and (value.nbytes > _LARGEST_FROZEN_ARRAY or not value.flags.forc)


def numbered(description: str, value: Any) -> str:
    numbers = _numbers.setdefault(value, {})
    if description not in numbers:
        numbers[description] = _next(description)
    return f"{description} #{numbers[description]}"


def is_cffi_function(value: Any) -> bool:
    """A compiled cffi module's functions are builtins, which Numba knows once the module has been registered."""
    if type(value) is BuiltinFunctionType:
        return value in cffi_utils._ool_func_ptr
    return type(value).__module__ == "_cffi_backend" and cffi_utils.SUPPORTED and cffi_utils.is_cffi_func(value)


def has_wrapper(value: Any) -> bool:
    """Whether it follows Numba's wrapper address protocol."""
    return hasattr(type(value), "__wrapper_address__")


def function_address(value: Any) -> int | None:
    """What compiled code jumps to when it calls the value."""
    if isinstance(value, CFuncPtr):
        return ctypes.cast(value, ctypes.c_void_p).value
    if isinstance(value, CFunc):
        return value._wrapper_address  # type: ignore[no-any-return]
    if has_wrapper(value):
        return int(value.__wrapper_address__())
    return cffi_utils.get_pointer(value) if is_cffi_function(value) else None


def function_name(value: Any) -> str:
    """Its place in its library tells most functions apart, whichever others the program uses, and in whatever order."""
    address = function_address(value) or 0
    if address not in _names:
        info, place = _SymbolInfo(), "function"
        if _dladdr()(ctypes.c_void_p(address), ctypes.byref(info)):
            within = info.symbol if info.start == address else address - info.base
            place = f"{os.path.basename(info.file or b'')!r} {within!r}"
        _names[address] = f"{place} #{_next(place)}"
        addresses.add(address)
    return _names[address]


def _next(description: str) -> int:
    _counts[description] += 1
    return _counts[description]


@cache
def _dladdr() -> Any:
    return ctypes.CDLL(None).dladdr
