"""Devito builds in one directory for all processes, under codepy's lock file, which outlives a killed builder.

Each operator is built in a private directory instead. Its source and its library are then copied to the usual one, for
the JIT backdoor and for others who read them there. No rank communicates during a build, so any may wait for another.
"""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path
from typing import Any

from . import building
from .barrier import Call, catching, wraps

TITLE = "Devito"

_built: dict[str, str] = {}  # for each library's name, its private path without the extension


def install(module: Any) -> None:
    compiler = module.Compiler

    def private_while_building(call: Call, self: Any) -> Any:
        return Path(building.current()) if building.current() else call(self)

    for name in ("get_jit_dir", "get_codepy_dir"):
        wraps("devito", compiler, name)(private_while_building)
    get_jit_dir = compiler.get_jit_dir

    @wraps("devito", compiler, "jit_compile")
    def jit_compile(call: Call, self: Any, soname: str, code: str) -> Any:
        is_usual = getattr(self.get_jit_dir, "__func__", None) is get_jit_dir  # or the program has chosen its own
        private = building.directory("devito") if is_usual else ""
        if not private:
            return call(self, soname, code)
        usual = str(self.get_jit_dir())
        source, library = f"{soname}.{self.src_ext}", soname + self.so_ext
        is_edited = sys.modules["devito.parameters"].configuration["jit-backdoor"]
        if is_edited:
            with catching(OSError) as caught:
                shutil.copyfile(f"{usual}/{source}", f"{private}/{source}")
            if caught.error is not None:
                return call(self, soname, code)  # Devito says which file is missing
        elif not building.can_share([self.cc]) and os.path.exists(f"{usual}/{library}"):
            return call(self, soname, code)  # with a compiler such as nvc, its own cache is the only one
        _link_headers(usual, private)

        def publish() -> None:
            # Devito leaves the source of a finished library alone, so it may hold edits for the backdoor. Any other is
            # copied even if it did not compile, since that is when people read it.
            if not is_edited and not all(os.path.exists(f"{usual}/{name}") for name in (source, library)):
                building.publish(f"{private}/{source}", f"{usual}/{source}")
            if call.returned:
                building.publish(f"{private}/{library}", f"{usual}/{library}")

        call.defer(publish)
        building.enter(call, private)
        recompiled, _ = call(self, soname, code)
        _built[soname] = f"{private}/{soname}"
        return recompiled, f"{usual}/{source}"

    @wraps("devito", compiler, "load")
    def load(call: Call, self: Any, soname: str) -> Any:
        is_private = soname in _built and os.path.exists(_built[soname] + self.so_ext)
        return call(self, _built[soname] if is_private else soname)

    @wraps("devito", compiler, "save")
    def save(call: Call, self: Any, soname: str, binary: bytes) -> Any:
        """An operator that is unpickled brings its library, which Devito writes in place while peers load it."""
        if private := building.directory("devito"):
            draft, usual = Path(private, "unpickled"), self.get_jit_dir() / (soname + self.so_ext)
            with catching(OSError):
                if not usual.exists():
                    draft.write_bytes(binary)
                    building.publish(str(draft), str(usual))
        return call(self, soname, binary)


def _link_headers(usual: str, private: str) -> None:
    """Generated code may include a header that was saved beside it."""
    for name in os.listdir(usual):
        if name.endswith((".h", ".hpp")):
            with catching(FileExistsError):
                os.symlink(f"{usual}/{name}", f"{private}/{name}")
