"""Replaces PyOpenCL's cache of program binaries, which it uses on every platform but PoCL and NVIDIA's."""

from __future__ import annotations

import hashlib
import marshal
import os
import re
import shlex
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from . import client
from .barrier import Call, catching, for_program, wraps

TITLE = "PyOpenCL"

_INCLUDE = rb'(?:^[ \t]*#[ \t]*include(?:_next)?|__has_include(?:_next)?[ \t]*\()[ \t]*(?:[<"]([^">\n]+)[">])?'
# Variables through which drivers take further build options.
_DRIVER_VARIABLES = ("AMD_OCL_BUILD_OPTIONS", "AMD_OCL_LINK_OPTIONS", "CL_CONFIG_", "IGC_", "POCL_EXTRA_BUILD_FLAGS")


def install(module: ModuleType) -> None:
    describe = module.get_device_cache_id

    @wraps("pyopencl", module, "_create_built_program_from_source_cached")
    def create(
        call: Call, context: Any, source: Any, options: bytes, devices: Any, cache_dir: Any, include_path: Any
    ) -> Any:
        """Returns the program, whether it is built, and whether it came from the cache."""
        if not client.handles("pyopencl"):
            return call(context, source, options, devices, cache_dir, include_path)
        program = _Build(context, source, options, devices or context.devices)
        with catching(client.Uncachable, OSError, ValueError) as caught:
            parts = program.inputs(include_path or ())
        if caught.error is not None:
            client.bypass("pyopencl", "program", str(caught.error))
            return program.build(), True, False
        parts["devices"] = repr([describe(device) for device in program.devices])
        key = client.Key("pyopencl", "program", parts)
        built = client.once(key, load=program.load, build=program.build, dump=program.dump)
        return built, True, not program.compiled


def stand_aside() -> None:
    """The barrier calls this when a hook has failed. PyOpenCL's own cache has one lock file for all ranks."""
    pyopencl: Any = sys.modules["pyopencl"]
    pyopencl._PYOPENCL_NO_CACHE = True


class _Build:
    def __init__(self, context: Any, source: str | bytes, options: bytes, devices: Sequence[Any]) -> None:
        import pyopencl

        self.cl = pyopencl
        self.context, self.options, self.devices = context, options, list(devices)
        self.source = source.encode() if isinstance(source, str) else source
        self.compiled = False

    def inputs(self, include_path: Sequence[str]) -> dict[str, str]:
        parts = {name: value for name, value in os.environ.items() if name.startswith(_DRIVER_VARIABLES)}
        parts["source"] = hashlib.sha256(self.source).hexdigest()
        parts["options"] = os.fsdecode(self.options)
        if re.search(r"(^|\s)-(include|imacros|isystem|iquote)", parts["options"]):
            raise client.Uncachable("its options name headers")
        words = shlex.split(parts["options"])
        named = [word[2:] or following for word, following in zip(words, [*words[1:], ""]) if word.startswith("-I")]
        _add_headers(self.source, ".", [".", *named, *include_path], parts)
        return parts

    def build(self) -> Any:
        self.compiled = True
        program = for_program(self.cl._cl._Program, self.context, self.source)
        for_program(program.build, self.options, self.devices)
        return program

    def dump(self, program: Any) -> bytes:
        order = program.get_info(self.cl.program_info.DEVICES)
        binaries = program.get_info(self.cl.program_info.BINARIES)
        log = "\n".join(text for _, text in program._get_build_logs() if text and text.strip())
        return marshal.dumps(([bytes(binaries[order.index(device)]) for device in self.devices], log))

    def load(self, entry: bytes) -> Any:
        binaries, log = marshal.loads(entry)
        program = self.cl._cl._Program(self.context, self.devices, binaries)
        program.build(self.options, self.devices)
        if log:  # this is a warning, which the program's filters may turn into an exception
            for_program(self.cl.compiler_output, f"The build from source said:\n\n{log}")
        return program


def _add_headers(text: bytes, beside: str, directories: Sequence[str], parts: dict[str, str]) -> None:
    """Digest every file that an include could mean, since each driver searches in its own order."""
    if re.search(rb"__(DATE|TIME|TIMESTAMP)__", text):
        raise client.Uncachable("it uses the date or time")
    for match in re.finditer(_INCLUDE, text, re.MULTILINE):
        if match[1] is None:
            raise client.Uncachable("a macro names one of its headers")
        for directory in (beside, *directories):
            path = os.path.normpath(os.path.join(directory, os.fsdecode(match[1])))
            if f"header {path}" not in parts and os.path.isfile(path):
                with open(path, "rb") as file:
                    header = file.read()
                parts[f"header {path}"] = hashlib.sha256(header).hexdigest()
                _add_headers(header, os.path.dirname(path), directories, parts)
