"""The product of a build.ninja that torch wrote, as one entry, whether g++ or nvcc makes it.

Only the build reveals which headers it reads. So an entry lists them with their digests, and where
they have changed since, their new digests lead to another key.
"""

from __future__ import annotations

import marshal
import os
import re
import shlex
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path

from .. import client, toolchain
from ..barrier import catching

_MAX_VARIANTS = 16
_NATIVE = re.compile(r"-(arch|gpu-architecture)[\s='\"]+native")


class Project:
    def __init__(self, directory: str, versioned: str) -> None:
        """Headers under `versioned` are covered by a version in the key, and are not read."""
        self._directory, self._versioned = directory, versioned
        self._file = Path(directory, "build.ninja")
        self._text = self._file.read_text()
        self.target = Path(directory, "".join(re.findall(r"^default (.+)", self._text, re.MULTILINE)))

    def once(self, runtime: str, parts: dict[str, str], build: Callable[[], None]) -> None:
        """Put the target in place, from an entry or by `build`."""
        name = self.target.stem
        with catching(OSError, ValueError, client.Uncachable) as caught:
            inputs = self._key_parts()
        if caught.error is not None:
            client.bypass(runtime, name, str(caught.error))
            return build()
        headers = ""
        for _ in range(_MAX_VARIANTS):
            ticket = client.get(client.Key(runtime, name, {**parts, **inputs, "headers": headers}))
            while ticket.entry is not None:
                with catching(Exception) as caught:
                    wanted, library = marshal.loads(ticket.entry)
                    if (found := self._digests(wanted)) != wanted:
                        break
                    toolchain.write_program(str(self.target), library)
                if caught.error is None:
                    return ticket.loaded()
                ticket.load_failed(caught.error)
            else:
                return self._build(ticket, inputs, build)
            ticket.skip()
            headers = toolchain.digest(repr([headers, found]))
        client.bypass(runtime, name, "its headers have too many variants")
        return build()

    def _build(self, ticket: client.Ticket, inputs: dict[str, str], build: Callable[[], None]) -> None:
        self._file.write_text(self._text.replace(" -MMD -MF ", " -MD -MF "))  # list system headers too
        started = self._file.stat().st_mtime_ns
        build()
        with catching(OSError, subprocess.SubprocessError, client.Uncachable) as caught:
            if not (headers := self._headers()):
                return ticket.refuse("ninja did not record the headers")
            digests = self._digests(path for path in headers if not path.startswith(f"{self._versioned}/"))
            edited = any(Path(self._directory, path).stat().st_mtime_ns > started for path in digests)
            if edited or self._key_parts() != inputs:
                raise client.Uncachable("a source changed during the build")
            ticket.put(marshal.dumps((digests, self.target.read_bytes()), 2))
        if caught.error is not None:
            ticket.abandon(str(caught.error))

    def _key_parts(self) -> dict[str, str]:
        variables = dict(re.findall(r"^(\w+) = (.*)", self._text, re.MULTILINE))
        sources = re.findall(r"^build \S+: \w*compile (.+)", self._text, re.MULTILINE)
        if not sources or not {"cxx", "ldflags"} <= variables.keys() or self.target == Path(self._directory):
            raise client.Uncachable("build.ninja has an unknown layout")
        if re.search(r"^rule cuda_compile\n  command", self._text, re.MULTILINE):  # no depfile comes first
            raise client.Uncachable("nvcc does not list the headers that it reads")
        parts = {
            "commands": toolchain.digest(self._text.replace(self._directory, "")),
            "source": toolchain.digest(repr(self._digests(source.replace("$ ", " ") for source in sources))),
            "linked files": toolchain.digest(repr(self._digests(_linked_files(variables["ldflags"])))),
            **toolchain.key_parts(*shlex.split(variables["cxx"])),
        }
        if "nvcc" in variables:
            parts["nvcc"] = toolchain.key_parts(*shlex.split(variables["nvcc"]))["compiler"]
            if _NATIVE.search(" ".join([self._text, *parts.values()])):  # the parts have nvcc's variables
                parts["gpus"] = _native_architectures(variables["nvcc"])
        return parts

    def _headers(self) -> list[str]:
        listing = subprocess.check_output(["ninja", "-t", "deps"], cwd=self._directory, stdin=subprocess.DEVNULL)
        return sorted({os.fsdecode(line.strip()) for line in listing.splitlines() if line.startswith(b" ")})

    def _digests(self, paths: Iterable[str]) -> dict[str, str]:
        digests = {}
        for path in paths:
            digest = "missing"
            with catching(OSError):
                digest = toolchain.digest(Path(self._directory, path).read_bytes())
            digests[path.removeprefix(f"{self._directory}/")] = digest
        return digests


def _native_architectures(nvcc: str) -> str:
    """What -arch=native means here. nvcc is asked, since starting CUDA in this process would break its forks."""
    command = [*shlex.split(nvcc), "-arch=native", "--dryrun", "-x", "cu", "-c", os.devnull]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    found = sorted(set(re.findall(r"\b(?:sm|compute)_\d+[a-z]?\b", done.stdout.decode(errors="replace"))))
    if done.returncode != 0 or not found:
        raise client.Uncachable("nvcc did not say which GPUs -arch=native stands for")
    return " ".join(found)


def _linked_files(flags: str) -> list[str]:
    """The objects, archives and scripts that the linker may copy from. Shared libraries stay outside."""
    words = [word for flag in shlex.split(re.sub(r"(^|\s)(-[Ll])\s+", r"\1\2", flags)) for word in flag.split(",")]
    directories = [word[2:] for word in words if word.startswith("-L")]
    directories += [*os.environ.get("LIBRARY_PATH", "").split(":"), "/usr/local/lib"]
    archives = [word[3:] if word.startswith("-l:") else f"lib{word[2:]}.a" for word in words if word.startswith("-l")]
    candidates = [word.rpartition("=")[2] for word in words]
    candidates += [os.path.join(directory, archive) for directory in directories for archive in archives]
    return [
        path for path in candidates if os.path.isabs(path) and ".so" not in Path(path).suffixes and os.path.isfile(path)
    ]
