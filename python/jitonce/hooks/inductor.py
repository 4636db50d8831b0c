"""TorchInductor: each C++ build runs once, and its output appears whole.

No build communicates, so a lease around one cannot keep a rank from a collective.
"""

from __future__ import annotations

import functools
import os
import shlex
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import client, toolchain

# Plain headers that stand in for precompiled ones, which only a real compile needs.
_precompilers: dict[str, Callable[[], str]] = {}
_precompiling = threading.Lock()


def install(codecache: Any) -> None:
    builders = sys.modules["torch._inductor.cpp_builder"]
    own_build, run = builders.CppBuilder.build, builders.run_compile_cmd

    @functools.wraps(own_build)
    def build(self: Any) -> Any:
        # Ahead-of-time packages pull in weights and other files that no command line shows.
        special = any(getattr(self, flag, False) for flag in ("_aot_mode", "_preprocessing", "_use_relative_path"))
        if special or not client.handles("inductor"):
            return own_build(self)
        job = _Build(shlex.split(self.get_command_line()), self.get_target_file_path(), run)
        # A precompiled header has hundreds of megabytes, and is valid on one node only.
        if getattr(self, "_precompiling", False) or codecache.config.force_disable_caches:
            job.compile()
        else:
            # While one rank waits for a peer, the others of its node wait for a lock, and fail if that times out.
            job.once(codecache.cache_dir(), hold=codecache.LOCK_TIMEOUT / 2)
        return b"", self.get_target_file_path()  # older versions unpack the compiler's output and the target

    builders.CppBuilder.build = build
    if hasattr(codecache, "_precompile_header"):
        _defer_precompiling(codecache)


def _defer_precompiling(codecache: Any) -> None:
    own_precompile = codecache._precompile_header

    def precompile_later(header: str, command: str, **options: Any) -> Any:
        if not client.handles("inductor"):
            return own_precompile(header, command, **options)

        def precompile() -> Any:
            codecache._HEADER_DIR = _header_directory(codecache.cache_dir())
            codecache._HEADER_LOCK_DIR = os.path.join(codecache._HEADER_DIR, "locks")
            return own_precompile(header, command, **options)

        _, plain = codecache.write(f"#include <{header}>\n", "h", extra=command)
        _precompilers[plain] = precompile
        return plain

    codecache._precompile_header = functools.wraps(own_precompile)(precompile_later)


def _header_directory(cache: str) -> str:
    scope = "run" if client.setting("mode") in ("nocache", "recache") else "lasting"
    return client.call("directory", {"scope": scope, "name": "inductor-headers"}).get("path", cache)


class _Build:
    def __init__(self, words: list[str], target: str, run: Callable[..., None]) -> None:
        self._words, self._target, self._run = words, target, run

    def once(self, cache: str, hold: float) -> None:
        name = os.path.basename(self._target)
        try:
            key = client.Key("inductor", name, self._key_parts(cache))
        except (client.Uncachable, OSError) as error:
            client.bypass("inductor", name, str(error))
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
            self._run(shlex.join(words), cwd=scratch)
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
    if word not in _precompilers:
        return word
    with _precompiling:
        try:
            return _precompilers[word]()
        except Exception:
            return word  # slower, and the compile reports whatever is really wrong
