"""Tells trouble in this process from trouble with an entry. Only the second may revoke the entry for every node."""

from __future__ import annotations

import re

# Runtimes report a shortage of memory, disk, threads or descriptors in exceptions of their own, so only the text tells.
_SHORTAGE = (
    r"out.?of.?(host.|device.)?(memory|resources)|resource.exhausted|bad.alloc|alloc\w*.fail|(cannot|failed to) alloc"
    r"|failed to map|no space left|disk (is )?full|quota exceeded|too many open files|temporarily unavailable"
    r"|can't start new thread"
)
# A GPU's context keeps an earlier kernel's error and returns it from every later call, a load included.
_DEVICE_ERROR = r"CUDA_ERROR_|cudaError|CUDA error|hipError|HIP_ERROR_"
_BAD_DEVICE_CODE = r"invalid.?(kernel.?)?(image|ptx|source)|no.?binary.?for.?gpu|no.?kernel.?image|unsupported.?ptx"


class Uncachable(Exception):
    """Says why a compile cannot be stored, or why a sound entry is of no use to this process."""


def is_local(error: BaseException) -> bool:
    """Whether the error comes from the state of this process or its node, so that a peer might well succeed."""
    if isinstance(error, (MemoryError, RecursionError, ModuleNotFoundError, Warning)):  # a filter raised the last
        return True
    if isinstance(error, OSError) and error.errno is not None:  # an entry's content cannot make a system call fail
        return True
    text = f"{type(error).__name__} {error}"
    if _mentions(text, _SHORTAGE) or (_mentions(text, _DEVICE_ERROR) and not _mentions(text, _BAD_DEVICE_CODE)):
        return True
    return error.__cause__ is not None and is_local(error.__cause__)


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, Uncachable) else repr(error)


def _mentions(text: str, pattern: str) -> bool:
    return re.search(pattern, text, re.IGNORECASE) is not None
