"""optimised_code.py N few|many: prints the results and the LLVM code of kernels that are mostly Numba's own helpers.

Another N stands for an edit to each kernel. Each is compiled with and without fastmath.
"""

import re
import sys

import numpy as np
import probe  # noqa: F401
from numba import njit
from numba.extending import register_jitable

N = int(sys.argv[1])


@register_jitable
def spread(a):
    return a.max() - a.min()


def reductions(a):
    return np.mean(a * N) + a.sum() + spread(a) + abs(complex(a[1], N) / complex(3, a[2]))


def sorting(a):
    out = np.empty(len(a))
    out[np.argsort(a)] = np.arange(len(a)) + N
    return (out * a).sum() + np.median(a) + np.percentile(a, 90.0) + np.unique(a).size + np.std(a)


def containers(a):
    counts = {0: 0}
    for value in a:
        counts[int(value * N)] = counts.get(int(value * N), 0) + 1
    return len(counts) + sum(sorted([value * N for value in a]))


def without_names(code):
    """Numbers each global by its first use. A wrapper's error message quotes one, which changes its length too."""
    code = re.sub(r'\[\d+ x i8\]( c"missing Environment.*)?', "text", code)
    code = re.sub(r'(?<=!")_ZN[^":]*|(?<=object at )0x\w+|B\d+v\d+(?=B\d)', "", code)
    code = re.sub(r"(?<=\bB)\d+| +(?= ;)", "", code)  # Numba numbers some blocks by a counter of its process
    numbers = {}
    return re.sub(r'@("[^"]*"|[-\w.$]+)', lambda name: f"@{numbers.setdefault(name[1], len(numbers))}", code)


for function in [reductions] + [sorting, containers] * (sys.argv[2] == "many"):
    for fastmath in (False, True):
        kernel = njit(fastmath=fastmath)(function)
        print(float(kernel(np.sin(np.arange(1000.0)))).hex())
        print(without_names(*kernel.inspect_llvm().values()))
