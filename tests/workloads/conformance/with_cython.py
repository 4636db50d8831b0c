"""The compile that it reports is Cython's own, from .pyx to C."""

import os

import cython
from Cython.Compiler import Errors, Main

import contract

os.environ["CFLAGS"] = "-O0"
run_pipeline = Main.run_pipeline


def reporting(source, *arguments):
    with open(source) as file:
        if "nonsense" not in file.read():
            contract.compiling("kernel")
    return run_pipeline(source, *arguments)


Main.run_pipeline = reporting
contract.main(
    broken=lambda: cython.inline("cdef int nonsense = 'text'", quiet=True),
    error=Errors.CompileError,
    working=lambda: cython.inline("y = 3 * x + 1", x=4, quiet=True)["y"],
)
