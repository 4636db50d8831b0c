"""How a hook asks the agent for a kernel.

A hook names a compile by a `Key`, and `get` returns a `Ticket`: either the entry, or the duty to compile it. `once`
does the whole round for the common case. Nothing here raises when the agent is missing or lost: the answer is then
"compile it yourself".

tickets.py has that round, blame.py decides whose fault a failed load is, channels.py shares connections among threads,
and wire.py speaks the protocol. lookup.py and unleased.py serve runtimes that do not fit `once`.
recipes.py has what `jitonce warm` needs to know.
"""

from .blame import Uncachable
from .channels import call, handles, reset, setting
from .recipes import Recipe
from .tickets import Key, Ticket, bypass, get, once

__all__ = ["Key", "Recipe", "Ticket", "Uncachable", "bypass", "call", "get", "handles", "once", "reset", "setting"]
