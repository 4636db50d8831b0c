"""Triton: keeps all the files of a kernel as one entry.

Triton's own manager still lays the files out, since TorchInductor looks for them there.
"""

from __future__ import annotations

import marshal
import os
import sys
from pathlib import Path
from typing import Any

from .. import client, moved
from ..barrier import Call, wraps
from ..client import lookup
from . import kept

# With these a compile has inputs that its key omits, or is wanted for its side effects.
_DEBUG_KNOBS = {
    "always_compile": "TRITON_ALWAYS_COMPILE",
    "override": "TRITON_KERNEL_OVERRIDE",
    "dump_ir": "TRITON_KERNEL_DUMP",
    "use_ir_loc": "USE_IR_LOC",
}


def install(compiler: Any) -> None:
    own_compile = compiler.compile
    file_manager = sys.modules["triton.runtime.cache"].FileCacheManager

    @wraps("triton", compiler, "get_cache_manager")
    def get_cache_manager(call: Call, key: str) -> Any:
        manager, request = call(key), lookup.current("triton")
        if request is not None and type(manager) is file_manager:  # a manager of the user's own keeps its job
            kernel = _Kernel(manager, key, request)
            for name in ("put", "put_group", "get_group"):
                wraps("triton", manager, name)(getattr(kernel, name))
        return manager

    lookup.around("triton", compiler, "compile")
    for name in ("triton", "triton.compiler"):  # if the hook came after their import, they hold the original
        package: Any = sys.modules.get(name)
        if getattr(package, "compile", None) is own_compile:
            package.compile = compiler.compile


class _Kernel:
    """The hooks on the cache manager of one compile."""

    def __init__(self, manager: Any, digest: str, request: lookup.Lookup) -> None:
        self._manager, self._put, self._put_group = manager, manager.put, manager.put_group
        self._digest, self._request = digest, request
        self._written: dict[str, bytes] = {}

    def get_group(self, _: Call, filename: str) -> dict[str, str] | None:
        kernel = Path(filename).stem
        if reason := self._reason_to_compile():
            self._request.bypass(kernel, f"{reason} is set")
            return None
        parts = {
            "triton": sys.modules["triton"].__version__,
            "source, options and target": self._digest,
            "binary only": str(_knob("store_binary_only", "TRITON_STORE_BINARY_ONLY")),
        }
        key = client.Key("triton", kernel, parts)
        is_programs = not moved.is_ours(self._manager.cache_dir)
        # A directory that the program chose comes first, since it may be read-only and have no room for an entry.
        if is_programs and (group := self._kept_group(filename)):
            return group
        group = self._request.unpack(key, lambda entry: self._lay_out(filename, marshal.loads(entry)))
        return group if group or is_programs else self._kept_group(filename)

    def put(self, call: Call, data: Any, filename: str, *args: Any, **kwargs: Any) -> Any:
        # The file is not read back later: by then another process may have put its own file there.
        self._written[filename] = data if isinstance(data, bytes) else str(data).encode()
        return call(self._written[filename], filename, *args, **kwargs)

    def put_group(self, call: Call, filename: str, group: dict[str, str]) -> Any:
        if group.keys() <= self._written.keys():
            self._request.save(marshal.dumps({name: self._written[name] for name in group}, 2))
        return call(filename, group)

    def _kept_group(self, filename: str) -> dict[str, str] | None:
        """After a hit that failed, the directory may hold that entry's files."""
        found = None if self._request.was_hit else kept.group(self._manager, filename)
        if found is None:
            return None
        self._request.forgo()
        directory, files = found
        if directory == Path(self._manager.cache_dir):
            return {name: str(directory / name) for name in files}
        return self._lay_out(filename, files)

    def _lay_out(self, filename: str, files: dict[str, bytes]) -> dict[str, str]:
        group = {name: self._put(content, name) for name, content in files.items()}
        self._put_group(filename, group)
        return group

    def _reason_to_compile(self) -> str:
        options = self._request.argument("options")
        if options and options.get("ir_override"):
            return "ir_override"
        return next((variable for knob, variable in _DEBUG_KNOBS.items() if _knob(knob, variable)), "")


def _knob(name: str, variable: str) -> bool:
    """Triton has had knobs, which a program can set, since 3.4. Before that it read the variables."""
    knobs = getattr(sys.modules.get("triton.knobs"), "compilation", None)
    return bool(getattr(knobs, name, os.environ.get(variable, "0") != "0"))
