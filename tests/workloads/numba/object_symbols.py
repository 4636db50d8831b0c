"""The hook's reader of ELF symbols agrees with LLVM, and raises an ordinary error on damaged code."""

import math
import random
from contextlib import suppress

from _jitonce.client import Uncachable
from _jitonce.numba.entries import elf
from numba import njit

callee = njit(lambda x: math.sin(x))
kernel = njit(lambda x: callee(x))
kernel(1.0)
(library,) = (result.library for result in kernel.overloads.values())
code, module = library._get_compiled_object(), library._final_module
found = elf.symbols(code)
linked = [each for each in (*module.functions, *module.global_variables) if not each.name.startswith("llvm.")]
visible = [each for each in linked if not each.is_declaration and each.linkage.name not in ("internal", "private")]
assert set(found.defined) == {each.name for each in visible}
assert set(found.exported) == {each.name for each in library.get_defined_functions() if each.linkage.name == "external"}
assert set(found.undefined) == {each.name for each in linked if each.is_declaration} | {"sin"}

chance = random.Random(0)
for _ in range(3000):
    damaged = bytearray(code[: chance.choice([len(code), chance.randrange(1, len(code))])])
    for _ in range(chance.randrange(20)):  # the header is at the start, and the tables are at the end
        damaged[chance.randrange(-min(len(damaged), 2000), min(len(damaged), 64))] = chance.randrange(256)
    with suppress(Uncachable):
        assert all(isinstance(name, str) for names in elf.symbols(bytes(damaged)) for name in names)
