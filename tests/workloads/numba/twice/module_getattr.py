"""A settings module with __getattr__, read through a local alias."""

import sys
import types
from numba import njit

settings = types.ModuleType("settings")
exec(
    f"_values = dict(dt={sys.argv[1]})\n"
    "def __getattr__(name):\n"
    "    if name in _values: return _values[name]\n"
    "    raise AttributeError(name)\n",
    vars(settings),
)


@njit
def step():
    s = settings
    return s.dt


assert step() == int(sys.argv[1]), step()
