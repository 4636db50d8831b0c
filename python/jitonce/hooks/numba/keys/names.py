"""Names for functions, classes and modules that every process agrees on, and whose code they are.

The toolchain is Python, Numba, llvmlite and NumPy. Their versions are in every key, so their code needs no fingerprint.
All other code is the program's, installed packages included.
"""

from __future__ import annotations

import os
import re
import sys
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

# In the name of a Numba type, such as a jitclass's or a dispatcher's.
ADDRESS = re.compile(r"0x[0-9a-f]{6,}|#[0-9a-f]{8,}")

HOOKS = __name__.partition(".")[0]  # this package

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def module_name(name: object) -> str:
    """A child that multiprocessing spawns runs the main script under another name."""
    return "__main__" if name == "__mp_main__" else str(name)


def name_of(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, tuple):
        return ".".join(map(name_of, value))
    name = getattr(value, "__qualname__", None) or getattr(value, "__name__", None) or type(value).__qualname__
    module = getattr(value, "__module__", None)
    return f"{module_name(module)}.{name}" if module else str(name)


def attribute(module: str, name: str) -> Any:
    """What a qualified name leads to in a module that is loaded, or None. It runs none of the program's code."""
    found = sys.modules.get(module)
    for word in name.split("."):
        found = getattr(found, "__dict__", {}).get(word)
    return found


def is_importable(value: Any) -> bool:
    """Whether its name leads back to it."""
    return attribute(getattr(value, "__module__", None) or "", str(getattr(value, "__qualname__", ""))) is value


def goes_by_name(value: Any) -> bool:
    """Whether a pickle may name it. The main script is another module in every program, so its names do not count."""
    return module_name(getattr(value, "__module__", None)) != "__main__" and is_importable(value)


@cache
def is_toolchain(module: str | None) -> bool:
    """Whether the versions in every key already stand for this module's code."""
    package = (module or "").partition(".")[0]
    if package in ("numba", "llvmlite", "numpy", HOOKS) or package in sys.builtin_module_names:
        return "tests" not in str(module).split(".")  # those are programs like any other
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    return package != "__main__" and path.startswith(_STANDARD_LIBRARY) and not is_installed(path)


def is_toolchain_function(function: Any) -> bool:
    """Judged by where its globals and its code come from, since names can be borrowed.

    functools.wraps copies __module__, and `eval` may be given a toolchain module's namespace, or a copy of it.
    """
    name = function.__globals__.get("__name__")
    if type(name) is not str or not is_toolchain(name):
        return False
    is_real = getattr(sys.modules.get(name), "__dict__", None) is function.__globals__
    return is_real and function.__code__.co_filename != "<string>"


def is_installed(path: str | None) -> bool:
    return "/site-packages/" in (path or "") or "/dist-packages/" in (path or "")


def package_version(module: str | None) -> str:
    version = getattr(sys.modules.get((module or "").partition(".")[0]), "__dict__", {}).get("__version__")
    return version if isinstance(version, str) else ""


@cache
def installed_release(origin: str, module: str) -> str:
    """Stands for a module that may never be imported: its source, and the release of the package at `origin`."""
    top = module.partition(".")[0].lower()
    site = Path(origin).parents[int(Path(origin).stem == "__init__")]
    releases = sorted(path.stem for path in site.glob("*.dist-info") if path.name.lower().startswith(f"{top}-"))
    stem = site.joinpath(*module.split("."))
    sources = [path.read_bytes() for path in (stem.with_suffix(".py"), stem / "__init__.py") if path.is_file()]
    return " ".join([*releases, sha256(b"".join(sources)).hexdigest()[:12]])
