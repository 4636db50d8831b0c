"""An extension compiles in an object's address. In step 2, an equal object takes its place after the compile."""

import sys

from numba import njit, types
from numba.extending import box, models, register_model, typeof_impl
from numba.core.imputils import lower_constant


class Handle:
    pass


class HandleType(types.Type):
    pass


register_model(HandleType)(models.OpaqueModel)
typeof_impl.register(Handle)(lambda *_: HandleType("handle"))
lower_constant(HandleType)(lambda context, builder, _, value: context.add_dynamic_addr(builder, id(value), "handle"))


@box(HandleType)
def box_handle(_, value, c):
    c.pyapi.incref(value)
    return value


HANDLE = first = Handle()
inner = njit(lambda: HANDLE)
assert inner() is first
assert sys.argv[1] == "1" or inner.stats.cache_hits, "compiled again"
if sys.argv[1] == "2":
    HANDLE = Handle()
assert njit(lambda: inner())() is first
