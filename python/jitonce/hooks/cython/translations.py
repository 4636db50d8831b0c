"""Shares the C that Cython makes of a .pyx file, since a build in an empty directory would spend seconds on it.

Only a translation reveals which .pxd and .pxi files it reads. So an entry lists each search that Cython made, with the
path and the contents that it found, and a hit repeats them. If the answers differ, they extend the key.
"""

from __future__ import annotations

import hashlib
import marshal
import os
import sys
from typing import Any

from .. import building, client
from ..barrier import Call, catching, for_program, guard, wraps
from . import is_supported

_MAX_EXTENSIONS = 16
_BASE_MARK = "<build>"
# With these options, a translation reads or writes more than its sources, its C and its headers.
_UNSHARED_OPTIONS = (
    "annotate", "cache", "common_utility_include_dir", "gdb_debug", "generate_pxi", "np_pythran", "use_listing_file",
)  # fmt: skip
_PLAIN = (str, bytes, int, float, complex, type(None))

# The name, the suffix, whether it is an include, whether sys.path counts, and the file that asks.
Search = tuple[str, Any, bool, bool, Any]


def install(main: Any) -> None:
    @wraps("cython", main, "compile_single")
    def compile_single(
        call: Call, source: str, options: Any, full_module_name: Any = None, *args: Any, **more: Any
    ) -> Any:
        base = building.current()
        # Further arguments bring Cython's own cache, or a context that has already read other files.
        if base and is_supported() and client.handles("cython") and not any([*args, *more.values()]):
            translation = _Translation(main, base, source, options, full_module_name)
            if translation.stays_inside():
                with catching(client.Uncachable) as caught:
                    parts = translation.key_parts()
                if caught.error is None:
                    return translation.once(parts)
                client.bypass("cython", translation.name, str(caught.error))
        return call(source, options, full_module_name, *args, **more)


class _Translation:
    def __init__(self, main: Any, base: str, source: str, options: Any, module: Any) -> None:
        self._main, self._base, self._source, self._options, self._module = main, base, source, options, module
        self.name = os.path.basename(source)
        self._output = os.path.abspath(options.output_file or os.sep)
        self._answers: dict[Search, str] = {}
        self._reads_uname = False

    def stays_inside(self) -> bool:
        return self._output.startswith(self._base + os.sep) and bool(self._module)

    def key_parts(self) -> dict[str, str]:
        settings, debugging = (sys.modules.get(f"Cython.Compiler.{name}") for name in ("Options", "DebugFlags"))
        for option in _UNSHARED_OPTIONS:
            if getattr(self._options, option, None) or getattr(settings, option, None):
                raise client.Uncachable(f"it is translated with the option {option}")
        modules = [
            {name: value for name, value in vars(module).items() if name[0] != "_" and isinstance(value, _PLAIN)}
            for module in filter(None, (settings, debugging))
        ]
        everything = [vars(self._options), modules, self._main.Options.get_directive_defaults()]
        return {
            "version cython": sys.modules["Cython"].__version__,
            "version python": "{}.{}".format(*sys.version_info),
            "module": self._module,
            "path": self._hide(os.path.abspath(self._source)),
            "directory": self._hide(os.getcwd()),  # tracebacks name files relative to it
            "source": self._digest_file(self._source),
            "options": _digest(ascii(self._hide(everything)).encode()),
        }

    def once(self, parts: dict[str, str]) -> Any:
        context = self._main.Context.from_options(self._options)
        for level in range(1, _MAX_EXTENSIONS):
            with client.get(client.Key("cython", self.name, parts)) as ticket:
                if ticket.entry is not None:
                    answers, _ = marshal.loads(ticket.entry)
                    if differences := self._differences(context, answers):
                        ticket.skip()
                        parts = {**parts, f"changed files {level}": differences}
                        continue
                    if loaded := ticket.try_load(lambda entry: self._write(marshal.loads(entry)[1])):
                        return loaded[0]
                result = self._translate(context)
                if result.num_errors or self._differences(context, self._answers):
                    ticket.abandon("the translation failed, or its files changed meanwhile")
                elif self._digest_file(self._source) != parts["source"]:
                    ticket.abandon("its source changed during the translation")
                else:
                    ticket.try_put(lambda: self._dump(result))  # noqa: B023 - it is called at once
                return result
        client.bypass("cython", self.name, "its .pxd files have changed in too many ways")
        return self._translate(context)

    def _translate(self, context: Any) -> Any:
        def record(
            search: Call,
            qualified_name: str,
            suffix: Any = None,
            source_pos: Any = None,
            include: bool = False,
            sys_path: bool = False,
            source_file_path: Any = None,
        ) -> Any:
            found = search(qualified_name, suffix, source_pos, include, sys_path, source_file_path)
            asker = source_file_path or (source_pos[0].filename if source_pos else None)
            question = tuple(self._hide([qualified_name, suffix, bool(include), bool(sys_path), asker]))
            if question not in self._answers:
                self._answers[question] = self._describe(found)
            return found

        context.search_include_directories = guard("cython", context.search_include_directories, record)
        # The metadata becomes a comment in the C, where the directory's name would make `jitonce cc` miss.
        self._options.embedded_metadata = self._hide(self._options.embedded_metadata)
        # This is all that compile_single does, which takes a context only from Cython 3.1 on.
        return for_program(self._main.run_pipeline, self._source, self._options, self._module, context)

    def _differences(self, context: Any, answers: dict[Search, str]) -> str:
        """A sentence about the first search that has another answer now, and a digest of all; empty if none has."""
        changed = []
        for (name, suffix, include, sys_path, asker), was in list(answers.items()):
            asker = asker and asker.replace(_BASE_MARK, self._base)
            found = type(context).search_include_directories(context, name, suffix, None, include, sys_path, asker)
            if (now := self._describe(found)) != was:
                changed.append((name + (suffix or ""), now))
        return f"`{changed[0][0]}` changed {_digest(ascii(changed).encode())}" if changed else ""

    def _describe(self, path: str | None) -> str:
        return f"{self._hide(path)} {self._digest_file(path)}" if path else "absent"

    def _digest_file(self, path: str) -> str:
        with catching(OSError), open(path, "rb") as file:
            content = file.read()
            self._reads_uname |= b"UNAME_" in content
            return _digest(content)
        return "unreadable"

    def _dump(self, result: Any) -> bytes:
        if self._reads_uname:
            raise client.Uncachable("it may use UNAME_NODENAME or another of the node's names")
        files = {}
        for path in filter(None, (result.c_file, result.h_file, result.api_file)):
            with open(path, "rb") as file:
                files[os.path.relpath(path, os.path.dirname(self._output))] = file.read()
        if any(os.fsencode(self._base) in content for content in files.values()):
            raise client.Uncachable("its C names the build directory")
        return marshal.dumps((self._answers, files))

    def _write(self, files: dict[str, bytes]) -> Any:
        for name, content in files.items():
            with open(os.path.join(os.path.dirname(self._output), name), "wb") as file:
                file.write(content)
        result = self._main.CompilationResult()
        result.c_file, result.num_errors = self._output, 0
        return result

    def _hide(self, value: Any) -> Any:
        """Plain data with a mark in place of the build directory, in an order that every process agrees on."""
        if isinstance(value, str):
            return str(value.replace(self._base, _BASE_MARK))
        if isinstance(value, dict):
            return {self._hide(name): self._hide(value[name]) for name in sorted(value, key=str)}
        if isinstance(value, (list, tuple)):
            return (tuple if isinstance(value, tuple) else list)(map(self._hide, value))
        if isinstance(value, (set, frozenset)):
            return sorted(map(self._hide, value), key=str)
        if isinstance(value, os.PathLike):
            return self._hide(os.fspath(value))
        if isinstance(value, _PLAIN):
            return value
        raise client.Uncachable(f"one of its options is a {type(value).__name__}")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
