"""Puts `jitonce cc` before its compiler when it runs under jitonce, as a user's configuration would."""

import ctypes
import os
import subprocess
import tempfile
from pathlib import Path

import contract

PREFIX = [os.environ["JITONCE_INTERNAL_BINARY"], "cc"] if "JITONCE_INTERNAL_BINARY" in os.environ else []


def build(source):
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "code.cpp").write_text(source)
        compiler = [*PREFIX, contract.BIN / "g++"]
        subprocess.run([*compiler, "-shared", "-fPIC", "code.cpp", "-o", "code.so"], cwd=directory, check=True)
        return ctypes.CDLL(f"{directory}/code.so")


contract.main(
    broken=lambda: build("nonsense"),
    error=subprocess.CalledProcessError,
    working=lambda: build('extern "C" int kernel(int x) { return 3 * x + 1; }').kernel(4),
)
