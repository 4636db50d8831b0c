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
from collections import Counter, deque
from functools import cache
from types import BuiltinFunctionType
from typing import Any

import numpy as np
from numba.core.ccallback import CFunc
from numba.core.typing import cffi_utils

from .tables import ByIdentity

_LARGEST_FROZEN_ARRAY = 10**6  # bytes, as in Numba's make_constant_array

_counts: Counter[str] = Counter()  # by description
# A value has a number for each of its descriptions, since an array can be reshaped in place.
_by_object: ByIdentity[dict[str, int]] = ByIdentity()
_by_address: dict[object, dict[str, int]] = {}
_latest: deque[tuple[int, str, dict[str, int]]] = deque(maxlen=256)  # a serial, a description, and where its number is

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
    if isinstance(value, np.ndarray) and value.flags.owndata:
        # Even a weak reference would make its `resize` fail. A later array at both addresses may well have its number.
        return _numbered(description, _by_address.setdefault((id(value), data_address(value)), {}))
    return _numbered(description, _by_object.setdefault(value, {}))


def data_address(value: Any) -> int | None:
    return np.asarray(value).ctypes.data if isinstance(value, np.ndarray) else None


def numbers_given() -> int:
    return _latest[-1][0] if _latest else 0


def take_back_numbers(keep: int) -> None:
    """Forget all but the first `keep`. This is for values which a process that compiles would never have met."""
    while numbers_given() > keep:
        _, description, numbers = _latest.pop()
        del numbers[description]
        _counts[description] -= 1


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
    addresses.add(address)
    return _numbered(_place_of(address), _by_address.setdefault(address, {}))


def _numbered(description: str, numbers: dict[str, int]) -> str:
    if description not in numbers:
        _counts[description] += 1
        numbers[description] = _counts[description]
        _latest.append((numbers_given() + 1, description, numbers))
    return f"{description} #{numbers[description]}"


@cache
def _place_of(address: int) -> str:
    info = _SymbolInfo()
    if not _dladdr()(ctypes.c_void_p(address), ctypes.byref(info)):
        return "function"
    within = info.symbol if info.start == address else address - info.base
    return f"{os.path.basename(info.file or b'')!r} {within!r}"


@cache
def _dladdr() -> Any:
    return ctypes.CDLL(None).dladdr
