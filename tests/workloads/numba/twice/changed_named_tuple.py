"""A named tuple that only an overload uses has other fields in step 2. The old entry's types must not come back."""

import collections
import sys

from numba import extending, njit, types

Pair = collections.namedtuple("Pair", "a b" if sys.argv[1] == "1" else "b a")
extending.overload_attribute(types.Number, "field")(lambda x: lambda x: x + Pair(1, 2).a)
assert njit(lambda x: x.field)(1.5) == 1.5 + Pair(1, 2).a
