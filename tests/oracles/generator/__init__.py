"""Generates small Numba programs, each in two versions that differ in one value.

A program crosses a kind of value (kinds.py), a way to reach it (reaches.py) and a place to use it (uses.py).
"""

import random
import re
import textwrap
from string import Template
from typing import NamedTuple

from .kinds import KINDS
from .reaches import REACHES
from .uses import USES

PRELUDE = """\
import builtins, collections, contextvars, ctypes, enum, fractions, functools, math, operator, sys, threading
from types import FunctionType, ModuleType
import numpy as np
from numba import cfunc, extending, guvectorize, jit, njit, objmode, prange, stencil, typed, types, vectorize
from numba.core import imputils
from numba.experimental import jitclass
from numba.extending import intrinsic, is_jitted, overload, register_jitable

def set_cell(function, value):
    function.__closure__[0].cell_contents = value

def is_own(value):
    cls = value if isinstance(value, type) else type(value)
    return cls is globals().get(cls.__name__)

def show(function, x):
    try:
        result = function(x)
        print(list(result) if hasattr(result, '__next__') else result)
    except Exception as error:
        # Numba's own complaints may quote an address.
        is_numbas = type(error).__module__.startswith('numba') or type(error) in (SystemError, TypeError)
        print(type(error).__name__, is_own(error), '' if is_numbas else error)
"""

# How the program's code is loaded, which decides whether its functions and classes are pickled by name or by value.
HOMES = ("importable module", "main script", "unlisted module")

# What the program does after its first call. A process that loaded a kernel must carry on like one that compiled it.
SEQUELS = {
    "nothing": "",
    "list signatures": "print([getattr(f, 'signatures', None) for f in (globals().get('inner'), helper)])",
    "edit a caller": "def edited(x): return (kernel(x), $run)[0]\nif is_jitted(kernel): show(njit(edited), 1.5)",
    "change the value": "$change\nshow(kernel, 1.5)\nif is_jitted(globals().get('inner')): show(inner, 1.5)",
    "change the value and the signature": "$change\nshow(kernel, 2)",
}


class Program(NamedTuple):
    number: int
    kind: str
    reach: str
    use: str
    home: str
    sequel: str

    def __str__(self):
        return f"{self.number}: {' / '.join(self[1:])}"

    @property
    def must_load(self):
        """Whether an unchanged run must compile nothing. docs/numba.md lists what jitonce does not store."""
        hides_inputs = not {"globals()", "source made by an overload", "typed list"}.isdisjoint(self)
        returns_module = (self.kind, self.reach) == ("module", "jitted getter")
        return not (hides_inputs or returns_module or "change" in self.sequel)

    def source(self, step, run):
        """The text of step 1 or 2. The number `run` appears only in the function `edited`."""
        kind, reach, use = KINDS[self.kind], REACHES[self.reach], USES[self.use]
        now, other = (kind.first, kind.second) if step == 1 else (kind.second, kind.first)
        body = _fill(f"{reach.first_line}\n{use.body}".strip(), y=f"({kind.number})")
        body = _fill(body, v=reach.read)
        parameters = ", ".join(filter(None, (use.parameters, reach.parameter)))
        site = f"def site({parameters}):\n{textwrap.indent(body, '    ')}"
        store = f"{kind.setup}\n{reach.store}"
        # Numba's types refer weakly to functions, so once an old value is gone, a plain run depends on the collector.
        change = _fill(_fill(f"earlier = dict(globals())\n{store.strip()}", value=kind.value), c=other)
        parts = (
            "helper = None",
            reach.setup,
            store,
            _fill(reach.define, site=site, text=repr(site)),
            _fill(use.build, w=f"({_fill(kind.number, v='v')})"),
            "show(kernel, 1.5)",
            _fill(SEQUELS[self.sequel], change=change, run=str(run)),
        )
        text = _fill("\n".join(part.strip() for part in parts if part.strip()), value=kind.value)
        return f"{PRELUDE}\n{_fill(text, c=now, n=str(self.number))}\n"


def generate(seed, count):
    """The same seed gives the same programs, and a smaller count gives the first of them."""
    programs = []
    for number in range(count):
        chance = random.Random(f"{seed} {number}")
        use = list(USES)[number % len(USES)]
        while True:
            choices = (chance.choice(list(options)) for options in (KINDS, REACHES, [use], HOMES, SEQUELS))
            if _is_valid(program := Program(number, *choices)):
                programs.append(program)
                break
    return programs


def _is_valid(program):
    kind, reach, use = KINDS[program.kind], REACHES[program.reach], USES[program.use]
    readable = kind.compiled and reach.compiled if use.compiled else kind.python
    if use.crosses and not (kind.compiled and kind.python):
        return False
    return readable and (use.defaults or not reach.parameter) and bool(reach.store or "change" not in program.sequel)


def _fill(template, **values):
    """Replace each $name. A value of several lines is indented like the line that it joins."""
    lines = []
    for line in template.split("\n"):
        indent = re.match(" *", line)[0]
        lines.append(Template(line).safe_substitute({k: v.replace("\n", "\n" + indent) for k, v in values.items()}))
    return "\n".join(lines)
