"""DaCe builds in .dacecache/NAME, so ranks whose programs differ but share a name load each other's code.

A new directory would cost seconds of CMake in each run. So a process builds in a slot: a directory on the node that no
other living process has, and that later ones get again. The sources and the library are then copied to the usual
folder, where `use_cache`, `distributed_compile` and people look for them.
"""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from . import barrier, building, client, environment, toolchain
from .barrier import Call, catching, wraps

TITLE = "DaCe"

# Other targets, such as FPGAs, leave more than a library in the folder.
_TARGETS = {"cpu", "cuda", "mpi"}
# CMake reads these once, and keeps what it found.
_VARIABLES = (
    "PATH",
    "CC",
    "CXX",
    "CFLAGS",
    "LDFLAGS",
    "LIBRARY_PATH",
    "CPATH",
    "CMAKE_",
    "CUDA_HOME",
    "CUDACXX",
    "MPI",
)
# DaCe's own list of the sources.
_SOURCE_LIST = "dace_files.csv"
# Lists the files of a build that ended well.
_INVENTORY = "finished"
# Holds a random word in the usual folder, and a copy of it in each mirror. A folder that is made again gets a new one.
_GENERATION = "build/jitonce-generation"

_mirrors: dict[str, str] = {}  # for each usual folder, the one in which this process builds
_slot = ""


def install(module: Any) -> None:
    if module.__name__.endswith(".sdfg"):
        _wrap_sdfg(module.SDFG)
    else:
        _wrap_compiler(module)


def _wrap_sdfg(sdfg: Any) -> None:
    @wraps("dace", sdfg, "compile")
    def mark_compile(call: Call, self: Any, *args: Any, **options: Any) -> Any:
        """A program that calls the steps itself names its own folder to each, so only those under this call move."""
        call.state = sdfg
        # With this off, DaCe takes a usual folder that exists to have the sources. They only arrive after a build.
        if not getattr(self, "_regenerate_code", True) and not Path(self.build_folder, _SOURCE_LIST).exists():
            call.replace(self, "_regenerate_code", True)
        return call(self, *args, **options)

    @wraps("dace", sdfg, "is_loaded")
    def is_loaded(call: Call, self: Any) -> Any:
        if mirror := _mirrors.get(os.path.abspath(self.build_folder)):
            library = sys.modules["dace.codegen.compiler"].get_binary_name(mirror, self.name)
            if sys.modules["dace.codegen.compiled_sdfg"].ReloadableDLL(library, self.name).is_loaded():
                return True
        return call(self)


def _wrap_compiler(compiler: Any) -> None:
    @wraps("dace", compiler, "generate_program_folder")
    def generate(call: Call, sdfg: Any, code_objects: Any, out_path: str, *args: Any, **options: Any) -> Any:
        in_compile = any(outer.runtime == "dace" and isinstance(outer.state, type) for outer in barrier.calls())
        if in_compile and {code.target.target_name for code in code_objects} <= _TARGETS:
            out_path = _mirror(os.path.abspath(out_path)) or out_path
        return call(sdfg, code_objects, out_path, *args, **options)

    @wraps("dace", compiler, "configure_and_compile")
    def build(call: Call, program_folder: str, *args: Any, **options: Any) -> Any:
        usual = next((usual for usual, mirror in list(_mirrors.items()) if mirror == program_folder), None)
        if usual is None:
            return call(program_folder, *args, **options)
        building.enter(call, program_folder)
        library = call(program_folder, *args, **options)
        files = [
            os.path.relpath(f"{top}/{name}", program_folder)
            for top, _, names in os.walk(program_folder)
            for name in names
        ]
        _publish(program_folder, usual, files, os.path.relpath(library, program_folder))
        with catching(OSError):
            Path(program_folder, _INVENTORY).write_text("\n".join(files))
        return library

    @wraps("dace", compiler, "_run_liveoutput")
    def run(call: Call, command: Any, *args: Any, **options: Any) -> Any:
        if building.current() and "-DDACE_SRC_DIR" in command and "_LAUNCHER" not in command:
            launcher = environment["JITONCE_INTERNAL_BINARY"] + ";cc"
            command += f" -DCMAKE_CXX_COMPILER_LAUNCHER={shlex.quote(launcher)}"
        return call(command, *args, **options)


def _mirror(usual: str) -> str:
    if not client.handles("dace") or not _claim_slot():
        return ""
    if usual not in _mirrors:
        variables = sorted((name, value) for name, value in os.environ.items() if name.startswith(_VARIABLES))
        identity = [usual, sys.prefix, environment["JITONCE_INTERNAL_BINARY"], client.setting("salt"), variables]
        mirror = os.path.join(_slot, toolchain.digest(ascii(identity))[:16])
        # Deleting the usual folder is how people make DaCe start afresh. The first process to come makes it again, so
        # the others cannot go by whether it exists.
        generation = _generation(usual, os.urandom(8).hex())
        if not _is_whole(mirror) or _word_in(Path(mirror, _GENERATION)) != generation:
            shutil.rmtree(mirror, ignore_errors=True)
            _generation(mirror, generation)
        _mirrors[usual] = mirror
    Path(_mirrors[usual], _INVENTORY).unlink(missing_ok=True)
    return _mirrors[usual]


def _generation(folder: str, new: str) -> str:
    """The word in a folder, which becomes `new` if it has none."""
    path = Path(folder, _GENERATION)
    if not _word_in(path):
        draft = path.with_suffix(f".{new}.tmp")
        with catching(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(new)
            with catching(OSError):  # of peers that come together, only the first makes a link
                os.link(draft, path)
            if not _word_in(path):  # a crash has left it empty, or the filesystem has no links
                draft.replace(path)
        with catching(OSError):
            draft.unlink()
    return _word_in(path) or new


def _word_in(path: Path) -> str:
    with catching(OSError):
        return path.read_text()
    return ""


def _claim_slot() -> str:
    global _slot
    if not _slot and client.setting("mode") in ("nocache", "recache"):
        _slot = building.directory("dace")
    elif not _slot and (lasting := client.call("directory", {"scope": "lasting", "name": "dace"}).get("path")):
        path = client.call("slot", {"parent": lasting}).get("path")
        _slot = os.path.realpath(path) if path else building.directory("dace")
    return _slot


def _is_whole(mirror: str) -> bool:
    """A killed linker leaves a library that make takes for finished, and a cleaner may remove any file."""
    with catching(OSError):
        files = Path(mirror, _INVENTORY).read_text().splitlines()
        return bool(files) and all(os.path.exists(f"{mirror}/{name}") for name in files)
    return False


def _publish(mirror: str, usual: str, files: list[str], library: str) -> None:
    sources = [name for name in files if not name.startswith("build/")]
    sources.sort(key=lambda name: name == _SOURCE_LIST)  # last, since it vouches for the others
    stub = library.replace("build/lib", "build/libdacestub_", 1)
    changed = [name for name in [*sources, stub, library] if building.publish(f"{mirror}/{name}", f"{usual}/{name}")]
    with catching(OSError):
        os.makedirs(f"{usual}/perf", exist_ok=True)  # instrumented code writes its reports there
        if library in changed:  # A run without jitonce must not take it for the product of its own object files.
            for name in sources:
                os.utime(f"{usual}/{name}")


def _forget_parent() -> None:
    global _slot
    _slot = ""
    _mirrors.clear()


os.register_at_fork(after_in_child=_forget_parent)
