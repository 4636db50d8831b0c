"""TorchInductor: each C++ build runs once, and its output appears whole.

No build communicates, so a lease around one cannot keep a rank from a collective.
"""

from __future__ import annotations

import os
import shlex
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import client, toolchain
from ..barrier import Call, catching, for_program, wraps

# Plain headers that stand in for precompiled ones, which only a real compile needs.
_precompilers: dict[str, Callable[[], str]] = {}
_precompiling = threading.RLock()  # a signal handler may compile while its own thread holds this


def install(codecache: Any) -> None:
    builders = sys.modules["torch._inductor.cpp_builder"]
    run = builders.run_compile_cmd

    @wraps("inductor", builders.CppBuilder, "build")
    def build(call: Call, self: Any) -> Any:
        # Ahead-of-time packages pull in weights and other files that no command line shows.
        special = any(getattr(self, flag, False) for flag in ("_aot_mode", "_preprocessing", "_use_relative_path"))
        if special or not client.handles("inductor"):
            return call(self)
        job = _Build(shlex.split(self.get_command_line()), self.get_target_file_path(), run)
        # A precompiled header has hundreds of megabytes, and is valid on one node only.
        if getattr(self, "_precompiling", False) or codecache.config.force_disable_caches:
            job.compile()
        else:
            # While one rank waits for a peer, the others of its node wait for a lock, and fail if that times out.
            job.once(codecache.cache_dir(), hold=codecache.LOCK_TIMEOUT / 2)
        return b"", self.get_target_file_path()  # older versions unpack the compiler's output and the target

    if hasattr(codecache, "_precompile_header"):
        _defer_precompiling(codecache)


def _defer_precompiling(codecache: Any) -> None:
    @wraps("inductor", codecache, "_precompile_header")
    def precompile_later(call: Call, header: str, command: str, **options: Any) -> Any:
        if not client.handles("inductor"):
            return call(header, command, **options)

        def precompile() -> Any:
            codecache._HEADER_DIR = _header_directory(codecache.cache_dir())
            codecache._HEADER_LOCK_DIR = os.path.join(codecache._HEADER_DIR, "locks")
            return call.original(header, command, **options)

        _, plain = codecache.write(f"#include <{header}>\n", "h", extra=command)
        _precompilers[plain] = precompile
        return plain


def _header_directory(cache: str) -> str:
    scope = "run" if client.setting("mode") in ("nocache", "recache") else "lasting"
    return client.call("directory", {"scope": scope, "name": "inductor-headers"}).get("path", cache)


class _Build:
    def __init__(self, words: list[str], target: str, run: Callable[..., None]) -> None:
        self._words, self._target, self._run = words, target, run

    def once(self, cache: str, hold: float) -> None:
        name = os.path.basename(self._target)
        with catching(client.Uncachable, OSError) as caught:
            key = client.Key("inductor", name, self._key_parts(cache))
        if caught.error is not None:
            client.bypass("inductor", name, str(caught.error))
            self.compile()
            return
        client.once(
            key,
            load=lambda entry: toolchain.write_program(self._target, entry),
            build=self.compile,
            dump=lambda path: Path(path).read_bytes(),
            hold=hold,
        )

    def compile(self) -> str:
        """Inductor takes any file at the target for a finished one, even a killed linker's."""
        directory = os.path.dirname(self._target) or "."
        os.makedirs(directory, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory) as scratch:
            draft = os.path.join(scratch, os.path.basename(self._target))
            words = [draft if word == self._target else _precompiled(word) for word in self._words]
            for_program(self._run, shlex.join(words), cwd=scratch)
            with open(draft, "rb") as file:
                os.fsync(file.fileno())
            os.replace(draft, self._target)
        return self._target

    def _key_parts(self, cache: str) -> dict[str, str]:
        torch = sys.modules["torch"]
        installations = {"torch": torch.__path__[0], "environment": sys.prefix, "python": sys.base_prefix}
        compiler, *arguments = self._words
        flags, inputs = [], []
        for word in arguments:
            if word == self._target:
                continue
            if os.path.isabs(word) and os.path.isfile(word):
                inputs.append(_digest_input(word, cache))
                word = Path(word).suffix
            elif word.startswith(("-I", "-L")):
                for label, path in installations.items():
                    word = word.replace(f"{path}/", f"<{label}>/")
            flags.append(word)
        return {
            "torch": toolchain.torch_build(),
            "source": toolchain.digest(" ".join(inputs)),
            "flags": toolchain.digest(shlex.join(flags)),
            **toolchain.key_parts(compiler),
        }


def _digest_input(path: str, cache: str) -> str:
    content = Path(path).read_bytes()
    if Path(path).suffix in (".cpp", ".h"):
        # Files in Inductor's directory are named after their contents.
        content = content.replace(os.fsencode(f'#include "{cache}/'), b'#include "')
        if b'#include "/' in content:
            raise client.Uncachable("it includes a header of the program's own")
    return toolchain.digest(content)


def _precompiled(word: str) -> str:
    if word in _precompilers:
        with _precompiling, catching(Exception):
            header = _precompilers[word]()
            # Inductor remembers this path for the life of the process, but a cleaner may have removed the file.
            if os.path.exists(header):
                return header
    return word  # the plain header is only slower, and the compile reports whatever is really wrong
