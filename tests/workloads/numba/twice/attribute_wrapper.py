"""The Interval example of Numba's manual; step 2 corrects which field an attribute exposes."""

import sys
from numba import njit, types
from numba.core import cgutils
from numba.extending import NativeValue, make_attribute_wrapper, models, register_model, typeof_impl, unbox


class Interval:
    lo, hi = 1.0, 2.0


class IntervalType(types.Type):
    pass


typeof_impl.register(Interval)(lambda value, context: IntervalType("Interval"))


@register_model(IntervalType)
class IntervalModel(models.StructModel):
    def __init__(self, manager, numba_type):
        super().__init__(manager, numba_type, [("lo", types.float64), ("hi", types.float64)])


@unbox(IntervalType)
def unbox_interval(numba_type, value, c):
    interval = cgutils.create_struct_proxy(numba_type)(c.context, c.builder)
    for name in ("lo", "hi"):
        setattr(interval, name, c.pyapi.float_as_double(c.pyapi.object_getattr_string(value, name)))
    return NativeValue(interval._getvalue())


make_attribute_wrapper(IntervalType, {"1": "lo", "2": "hi"}[sys.argv[1]], "upper")
got = njit(lambda interval: interval.upper)(Interval())
assert got == float(sys.argv[1]), got
