"""The kinds of value that a generated program changes between its steps."""

from typing import NamedTuple


class Kind(NamedTuple):
    """In `value` and `setup`, $c stands for `first` in step 1 and for `second` in step 2."""

    first: str
    second: str
    number: str = "$v"  # turns the value, $v, into a number that tells the two apart
    value: str = "$c"
    setup: str = ""
    compiled: bool = True  # whether compiled code can read it
    python: bool = True  # whether `number` tells the two apart in the interpreter too


SIGN = "math.copysign(1.0, $v)"
CALL = "$v(3.0)"

SCALARS = {
    "int": Kind("1", "2"),
    "ints of one hash": Kind("-1", "-2"),
    "wide int": Kind("2**62 + 1", "2**62 + 2", "$v % 8"),
    "last bit of a float": Kind("0.1", "0.10000000000000002", "($v - 0.1) * 1e17"),
    "sign of zero": Kind("0.0", "-0.0", SIGN),
    "sign of NaN": Kind("math.nan", "-math.nan", SIGN),
    "bool or int": Kind("True", "1", "~$v", python=False),
    "int or float": Kind("1", "1.0", "$v + 2**53 - 2**53"),
    "complex zero": Kind("complex(1, 0.0)", "complex(1, -0.0)", "math.copysign(1.0, $v.imag)"),
    "width of a float": Kind("np.float32(1)", "np.float64(1)", "np.float64($v / ($v + $v + $v))"),
    "signedness": Kind("np.int8(1)", "np.uint8(1)", "np.float64(~$v)"),
    "None or zero": Kind("None", "0", "($v is None)"),
    "date": Kind("'2020'", "'2021'", "($v == EPOCH)", "np.datetime64($c)", "EPOCH = np.datetime64('2020')"),
    "duration": Kind("'s'", "'m'", "$v / SECOND", "np.timedelta64(1, $c)", "SECOND = np.timedelta64(1, 's')"),
    "string": Kind("'a'", "'ab'", "len($v)"),
    "end of a long string": Kind("'é'", "'è'", "($v == 'x' * 200 + 'é')", "('x' * 200 + $c)"),
    "bytes": Kind("b'ab'", "b'ac'", "$v[1]"),
    "slice": Kind("1", "2", "$v.stop", "slice(0, $c)"),
}

PAIR = "Pair = collections.namedtuple('Pair', $c)"
CONTAINERS = {
    "tuple": Kind("(1, 2)", "(2, 1)", "$v[0]"),
    "nesting of a tuple": Kind("((1, 2), (3,))", "((1,), (2, 3))", "len($v[0])"),
    "zero in a tuple": Kind("0.0", "-0.0", "math.copysign(1.0, $v[1][0])", "(1, ($c, 'a'))"),
    "array in a tuple": Kind("1", "2", "$v[1][0]", "(0, np.array([$c]))"),
    "named tuple": Kind("1", "2", "$v.b", "Pair(0, $c)", "Pair = collections.namedtuple('Pair', 'a b')"),
    "fields of a named tuple": Kind("'a b'", "'b a'", "$v.a", "Pair(1, 2)", PAIR),
    "class of a named tuple": Kind("'a b'", "'b a'", "$v(1, 2).a", "Pair", PAIR),
    "list": Kind("1", "2", "$v[1]", "[0, $c]", compiled=False),
    "order of a dict": Kind("{1: 0, 2: 0}", "{2: 0, 1: 0}", "next(iter($v))", compiled=False),
    "typed list": Kind("1", "2", "$v[0]", "typed.List([$c])", compiled=False),
    "set": Kind("1", "2", "sum($v)", "{0, $c}", compiled=False),
    "deque": Kind("1", "2", "$v[0]", "collections.deque([$c])", compiled=False),
    "bytearray": Kind("1", "2", "$v[0]", "bytearray([$c])", compiled=False),
    "fraction": Kind("2", "4", "float($v)", "fractions.Fraction(1, $c)", compiled=False),
    "object with slots": Kind(
        "1",
        "2",
        "$v.k",
        "slotted",
        "slotted = type('Slotted', (), {'__slots__': 'k'})()\nslotted.k = $c",
        compiled=False,
    ),
    "module": Kind("1", "2", "$v.k", "constants", "constants = ModuleType('constants')\nconstants.k = $c"),
}

FIELDS = "[('a', 'i4'), ('b', 'f8')]"
ARRAYS = {
    "array": Kind("1", "2", "$v[1]", "np.array([0.0, $c])"),
    "middle of an array": Kind("1", "2", "$v[1500]", "np.where(np.arange(3000) == 1500, $c, 0).astype('i1')"),
    "shape": Kind("(2, 3)", "(3, 2)", "$v.shape[0]", "np.zeros($c)"),
    "order": Kind("'C'", "'F'", "$v[0, 1]", "np.arange(4.0).reshape((2, 2), order=$c)"),
    "same bytes, other dtype": Kind("'i1'", "'u1'", "np.float64($v[0])", "np.full(1, 255, 'u1').view($c)"),
    "array of no dimension": Kind("1", "2", "$v[()]", "np.array($c)"),
    "array of strings": Kind("'a'", "'ab'", "len($v[0])", "np.array([$c, 'abc'])"),
    # Numba reads these in place, and may not keep them alive. A variable does, since a sequel saves all variables.
    "strided view": Kind("2", "3", "$v[1]", "view", "view = np.arange(9.0)[::$c][:3]"),
    "start of a strided view": Kind("0", "1", "$v[1]", "view", "view = np.arange(8.0)[$c::2]"),
    "large array": Kind("1", "2", "$v[-1]", "large", "large = np.full(130_000, $c)"),
    "overlap of large arrays": Kind(
        "0", "1", "($v[1][0] - $v[0][0])", "(whole[:130_000], whole[$c:][:130_000])", "whole = np.arange(130_001.0)"
    ),
    "record": Kind("1", "2", "$v['b']", f"np.array([(0, $c)], {FIELDS})[0]"),
    "aligned records": Kind("1", "2", "$v[0]['b']", f"np.array([(0, $c)], np.dtype({FIELDS}, align=True))"),
    "fields of a record": Kind("'ab'", "'ba'", "$v[0]['a']", "np.array([(1, 2)], [(name, 'i8') for name in $c])"),
    "array in a record": Kind("1", "2", "$v[0]['a'][1]", "np.array([([0, $c],)], [('a', 'i8', 2)])"),
}

COLOUR = "class Colour(enum.{}):\n    RED = $c\n    BLUE = 9"
TYPES = {
    "enum member": Kind("RED", "BLUE", "$v.value", "Colour.$c", "Colour = enum.Enum('Colour', 'RED BLUE')"),
    "value of an enum member": Kind("1", "2", "$v.value", "Colour.RED", COLOUR.format("Enum")),
    "enum class": Kind("1", "2", "$v.RED.value", "Colour", COLOUR.format("Enum")),
    "int enum": Kind("1", "2", "($v + 1)", "Colour.RED", COLOUR.format("IntEnum")),
    "dtype": Kind("'i2'", "'i4'", "np.empty(1, $v).itemsize", "np.dtype($c)"),
    "record dtype": Kind("False", "True", "np.empty(1, $v).itemsize", f"np.dtype({FIELDS}, align=$c)"),
    "NumPy type": Kind("np.int32", "np.float32", "np.float64($v(1.5))"),
    "Numba type": Kind("types.int32", "types.float32", "np.float64($v(1.5))"),
    "Python type": Kind("int", "float", "$v(1.5)"),
    "method of a jitclass": Kind(
        "1",
        "2",
        "$v().get()",
        "Box",
        "@jitclass([])\nclass Box:\n    def __init__(self): pass\n    def get(self): return $c",
    ),
    "field of a jitclass": Kind(
        "types.int32",
        "types.float64",
        "$v(1.5).k",
        "Box",
        "@jitclass([('k', $c)])\nclass Box:\n    def __init__(self, k): self.k = k",
    ),
    "extension's constant": Kind(
        "1.0",
        "2.0",
        "$v.k",
        "Quantity($c)",
        """
class Quantity:
    def __init__(self, k): self.k = k
class QuantityType(types.Type): pass
quantity = QuantityType(f'quantity$n')
extending.typeof_impl.register(Quantity)(lambda value, context: quantity)
@extending.register_model(QuantityType)
class QuantityModel(extending.models.StructModel):
    def __init__(self, manager, of): super().__init__(manager, of, [('k', types.float64)])
extending.make_attribute_wrapper(QuantityType, 'k', 'k')
@imputils.lower_constant(QuantityType)
def lower_quantity(context, builder, of, value):
    return context.get_value_type(of)([value.k])""",
    ),
}

FUNCTIONS = {
    "math function": Kind("math.sin", "math.cos", CALL),
    "operator": Kind("operator.add", "operator.mul", "$v(3.0, 4.0)"),
    "NumPy ufunc": Kind("np.floor", "np.sqrt", CALL),
    "jitted function": Kind("+", "*", CALL, "helper", "helper = njit(lambda t: t $c 2)"),
    "global of a jitted function": Kind("1", "2", CALL, "helper", "K = $c\nhelper = njit(lambda t: t + K)"),
    "closure of a jitted function": Kind("1", "2", CALL, "helper", "helper = (lambda k: njit(lambda t: t + k))($c)"),
    "default of a jitted function": Kind("1", "2", CALL, "helper", "helper = njit(lambda t, k=$c: t + k)"),
    "declared signature": Kind("'i8(f8)'", "'f8(f8)'", CALL, "helper", "helper = njit($c)(lambda t: t / 2)"),
    "declared local": Kind(
        "types.int64",
        "types.float64",
        CALL,
        "helper",
        "@njit(locals={'half': $c})\ndef helper(t):\n    half = t / 2\n    return half",
    ),
    "error model": Kind("'numpy'", "'python'", CALL, "helper", "helper = njit(error_model=$c)(lambda t: 1 / (t - 3))"),
    "fastmath": Kind("True", "False", CALL, "helper", "helper = njit(fastmath=$c)(lambda t: t + 1e17 - 1e17)"),
    "boundscheck": Kind(
        "False", "True", CALL, "helper", "K = np.ones(9)\nhelper = njit(boundscheck=$c)(lambda t: K[:2][int(t)])"
    ),
    "type that objmode returns": Kind(
        "types.float32",
        "types.float64",
        CALL,
        "helper",
        "T = $c\n@njit\ndef helper(t):\n    with objmode(u=T):\n        u = 0.1\n    return t + u",
    ),
    "inlined function": Kind("1", "2", CALL, "helper", "K = $c\nhelper = njit(inline='always')(lambda t: t + K)"),
    "recursive function": Kind(
        "1", "2", CALL, "helper", "@njit\ndef helper(t):\n    return $c.0 if t < 1 else t * helper(t - 1)"
    ),
    "recursion with other types": Kind(
        "1", "2", CALL, "helper", "@njit\ndef helper(t):\n    return $c.0 if t < 1 else t * helper(int(t) - 1)"
    ),
    "mutual recursion": Kind(
        "1",
        "2",
        CALL,
        "helper",
        """
@njit
def helper(t):
    return 0.0 if t < 1 else partner(t - 1)
@njit
def partner(t):
    return $c + helper(t)""",
    ),
    "exception class": Kind(
        "Low",
        "High",
        CALL,
        "helper",
        """
class Low(Exception): pass
class High(Exception): pass
Error = $c
@njit
def helper(t):
    if t > 0: raise Error('refused', 1)
    return t""",
    ),
    "jitable function": Kind("1", "2", CALL, "helper", "K = $c\n@register_jitable\ndef helper(t): return t + K"),
    "overloaded function": Kind(
        "1",
        "2",
        CALL,
        "helper",
        "def helper(t): pass\n@overload(helper)\ndef typer(t): return lambda t: t + $c",
        python=False,
    ),
    "intrinsic": Kind(
        "fadd",
        "fmul",
        CALL,
        "helper",
        "@intrinsic\ndef helper(typing, t):\n    return t(t), lambda context, builder, _, args: builder.$c(*args * 2)",
        python=False,
    ),
    "lazy ufunc": Kind("1", "2", CALL, "helper", "K = $c\nhelper = vectorize(lambda t: t + K)"),
    "loops of a ufunc": Kind("f8", "i8", "$v(2**32)", "helper", "helper = vectorize(['$c($c)'])(lambda t: t * t)"),
    "cfunc": Kind("1", "2", CALL, "helper", "K = $c\nhelper = cfunc('f8(f8)')(lambda t: t + K)"),
    "Python callback": Kind(
        "+", "*", CALL, "helper", "helper = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(lambda t: t $c 2)"
    ),
    "large array of a jitted function": Kind(
        "1.0", "2.0", CALL, "helper", "K = np.full(130_000, $c)\nhelper = njit(lambda t: t + K[-1])"
    ),
    "C function": Kind(
        "sin",
        "cos",
        CALL,
        "helper",
        "helper = ctypes.CDLL('libm.so.6').$c\nhelper.restype, helper.argtypes = ctypes.c_double, [ctypes.c_double]",
    ),
}

KINDS = {**SCALARS, **CONTAINERS, **ARRAYS, **TYPES, **FUNCTIONS}
