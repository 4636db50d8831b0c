"""unstorable.py RANK SIZE: compiles a kernel that holds an address, and so can never be stored.

Each rank prints whether all SIZE ranks were inside that compile at the same time.
"""

import sys

import probe
from numba import intp, njit
from numba.extending import intrinsic

rank, size = map(int, sys.argv[1:])


@intrinsic
def address(typing_context):
    def generate(context, builder, signature, arguments):
        pointer = context.add_dynamic_addr(builder, 4096, info="an address of this process")
        return builder.ptrtoint(pointer, context.get_value_type(intp))

    return intp(), generate


@njit
def kernel():
    return address()


def meet():
    probe.post(f"{rank}-of-{size}")
    print(all(probe.wait(f"{peer}-of-{size}", seconds=60) for peer in range(size)))


probe.before_compile("kernel", meet)
probe.check(kernel(), 4096)
