"""hidden_input.py [failing]: prints a kernel's constant, which its compile reads from a file that no key sees.

With `failing`, the compile waits for the flag "fail", and then ends the program.
"""

import sys

import probe
from numba import int64, njit
from numba.extending import intrinsic


@intrinsic
def setting(typing_context):
    def generate(context, builder, signature, arguments):
        return context.get_constant(int64, int((probe.WORKDIR / "value").read_text()))

    return int64(), generate


@njit(cache=True)
def read():
    return setting()


def fail():
    probe.post("compiling")
    probe.wait("fail", seconds=300)
    sys.exit()


if sys.argv[1:] == ["failing"]:
    probe.before_compile("read", fail)
print(read())
