import ctypes
import os
import subprocess
import sys

os.environ["PATH"] += f":{sys.prefix}/bin"  # for ninja
os.environ["TORCH_NO_COMPILER_WRAPPER"] = "1"

from torch.utils import cpp_extension

compiles = []
run = subprocess.run


def watched_run(command, *args, **options):
    if "ninja -v" in (command if isinstance(command, str) else " ".join(command)):
        compiles.append("library")
    return run(command, *args, **options)


def library(n, name="kernel"):
    source = f'extern "C" int kernel() {{ return {n}; }}'
    options = {"is_python_module": False, "no_implicit_headers": True, "build_directory": os.getcwd()}
    assert ctypes.CDLL(cpp_extension.load_inline(f"{name}{n}", source, **options)).kernel() == n


def other(n):
    library(n, "other")


def warm_up():
    library(0)


subprocess.run = watched_run
SCENARIOS = [library]
