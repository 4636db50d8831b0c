"""Triton: a cache manager that keeps all the files of a kernel as one entry.

Triton's own manager still lays the files out, since TorchInductor looks for them there.
"""

from __future__ import annotations

import marshal
import os
import sys
from pathlib import Path
from typing import Any

from . import client, lookup

# With these a compile has inputs that its key omits, or is wanted for its side effects.
_DEBUG_KNOBS = {
    "always_compile": "TRITON_ALWAYS_COMPILE",
    "override": "TRITON_KERNEL_OVERRIDE",
    "dump_ir": "TRITON_KERNEL_DUMP",
    "use_ir_loc": "USE_IR_LOC",
}


def install(compiler: Any) -> None:
    own_compile, own_manager = compiler.compile, compiler.get_cache_manager
    file_manager = sys.modules["triton.runtime.cache"].FileCacheManager

    def get_cache_manager(key: str) -> Any:
        manager, call = own_manager(key), lookup.current("triton")
        # A manager of the user's own keeps its job.
        return _Manager(manager, key, call) if call and type(manager) is file_manager else manager

    compiler.get_cache_manager = get_cache_manager
    compiler.compile = lookup.around("triton", own_compile)
    for name in ("triton", "triton.compiler"):  # where the hook came after the import
        package: Any = sys.modules.get(name)
        if getattr(package, "compile", None) is own_compile:
            package.compile = compiler.compile


class _Manager:
    def __init__(self, files: Any, digest: str, call: lookup.Lookup) -> None:
        self._files, self._digest, self._call = files, digest, call
        self._written: dict[str, bytes] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._files, name)

    def get_group(self, filename: str) -> dict[str, str] | None:
        kernel = Path(filename).stem
        if reason := self._reason_to_compile():
            client.bypass("triton", kernel, f"{reason} is set")
            return None
        parts = {
            "triton": sys.modules["triton"].__version__,
            "source, options and target": self._digest,
            "binary only": str(_knob("store_binary_only", "TRITON_STORE_BINARY_ONLY")),
        }
        entry = self._call.load(client.Key("triton", kernel, parts))
        if entry is None:
            return None
        group = {name: self._files.put(content, name) for name, content in marshal.loads(entry).items()}
        self._files.put_group(filename, group)
        return group

    def put(self, data: Any, filename: str, binary: bool = True) -> Any:
        # Not read back later: by then another process may have put its own file there.
        content = self._written[filename] = data if isinstance(data, bytes) else str(data).encode()
        return self._files.put(content, filename)

    def put_group(self, filename: str, group: dict[str, str]) -> Any:
        if group.keys() <= self._written.keys():
            self._call.save(marshal.dumps({name: self._written[name] for name in group}, 2))
        return self._files.put_group(filename, group)

    def _reason_to_compile(self) -> str:
        options = self._call.argument("options")
        if options and options.get("ir_override"):
            return "ir_override"
        return next((variable for knob, variable in _DEBUG_KNOBS.items() if _knob(knob, variable)), "")


def _knob(name: str, variable: str) -> bool:
    """Triton has had knobs, which a program can set, since 3.4. Before that it read the variables."""
    knobs = getattr(sys.modules.get("triton.knobs"), "compilation", None)
    return bool(getattr(knobs, name, os.environ.get(variable, "0") != "0"))
