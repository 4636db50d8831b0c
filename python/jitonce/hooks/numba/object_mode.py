"""Object-mode code carries its closure by pickle, so a loaded kernel works on copies."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from opcode import opmap
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core.withcontexts import objmode_context

from ..client import Uncachable
from .extensions import index
from .names import is_importable
from .references import references
from .values import IMMUTABLE, KERNELS

_REBINDS = {opmap["STORE_DEREF"], opmap["STORE_GLOBAL"]}


def check(module: str | None, closure: Iterable[tuple[str, Any]]) -> None:
    """Raise unless loaded object-mode code would see the program's own objects."""
    if module is None:
        raise Uncachable("it runs in object mode, where a stored kernel would use a copy of its globals")
    for name, value in closure:
        if not _survives_pickling(value):
            raise Uncachable(f"it runs in object mode, where a stored kernel would use a copy of its {name}")


def _survives_pickling(value: Any, depth: int = 4) -> bool:
    """Whether a copy would do as well."""
    if isinstance(value, tuple):
        return all(_survives_pickling(item, depth) for item in value)
    if isinstance(value, (*IMMUTABLE, *KERNELS, ModuleType, np.ufunc, logging.Logger)) or value is objmode_context:
        return True
    if is_importable(value) or index.extends(value):
        return True
    if type(value) is not FunctionType or not depth or _REBINDS.intersection(value.__code__.co_code[::2]):
        return False
    # The copy has its own globals too, so it may only call those.
    return all(
        _survives_pickling(item, depth - 1) and (callable(item) or not name.startswith("global"))
        for name, item in references(value).items()
    )
