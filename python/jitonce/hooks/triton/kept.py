"""Triton: finds the files that it would have found without jitonce, in a cache that somebody has filled on purpose.

They have no checksums, so they never go into the store.
"""

from __future__ import annotations

import json
import os
import struct
import sys
from pathlib import Path
from typing import Any

from .. import client, moved
from ..barrier import catching


def group(manager: Any, filename: str) -> tuple[Path, dict[str, bytes]] | None:
    """The directory of a kernel, and all its files by name."""
    for directory in _directories(manager):
        with catching(OSError, ValueError, LookupError, TypeError):
            names = json.loads(_read(directory / f"__grp__{filename}"))["child_paths"]
            if filename in names:  # the paths are those of the place where it was compiled
                return directory, {name: _read(directory / name) for name in map(os.path.basename, names)}
    return None


def file(manager: Any, filename: str, *, anywhere: bool = False) -> bytes | None:
    """With `anywhere`, even from the default cache in a home that other nodes write."""
    for directory in _directories(manager, anywhere=anywhere):
        with catching(OSError, ValueError):
            return _read(directory / filename)
    return None


def _directories(manager: Any, *, anywhere: bool = False) -> list[Path]:
    """Where the manager's files may be. Its own directory may be the program's, or hold what torch has unpacked."""
    own = Path(manager.cache_dir)
    # These files know no salt, and two modes ask for a new compile. The files count all the same where that compile
    # would fail the job: with no compiler, or no place for its result.
    wants_compile = client.setting("salt") or client.setting("mode") in ("nocache", "recache")
    if wants_compile and not anywhere and os.access(own, os.W_OK):
        return []
    if not moved.is_ours(str(own)):
        return [own]
    if named := moved.users_value("TRITON_CACHE_DIR"):
        return [own, Path(named, own.name)]
    default = Path(os.environ.get("TRITON_HOME") or os.path.expanduser("~"), ".triton", "cache", own.name)
    found = [own]
    if anywhere or client.call("triton-shipped", {"path": os.path.abspath(default)}).get("shipped"):
        found.append(default)
    if "torch" in sys.modules and (inductors := moved.users_value("TORCHINDUCTOR_CACHE_DIR")):
        found += Path(inductors, "triton").glob(f"*/{own.name}")  # it has a directory for each device
    return found


def _read(path: Path) -> bytes:
    """Raises ValueError for what a crash or a full disk leaves: a file that is empty, cut short or all zeros."""
    content = path.read_bytes()
    if path.suffix == ".json":
        json.loads(content)
    elif not content.strip(b"\0") or (path.suffix in (".cubin", ".hsaco", ".so") and not _is_whole_elf(content)):
        raise ValueError(f"{path} is damaged")
    return content


def _is_whole_elf(content: bytes) -> bool:
    """One of the two tables of headers comes last in the file."""
    if len(content) < 64 or not content.startswith(b"\x7fELF\x02\x01"):
        return False
    programs, sections, program_size, program_count, section_size, section_count = struct.unpack_from(
        "<32xQQ6xHHHH", content
    )
    return bool(max(programs + program_size * program_count, sections + section_size * section_count) <= len(content))
