"""The places in which a generated program uses the value."""

from typing import NamedTuple


class Use(NamedTuple):
    """The function `site` reads the value. `build` makes of it `kernel`, which takes a number, and perhaps `inner`.

    In `build`, $w is the variable `v` as a number.
    """

    build: str
    body: str = "return x + $y"  # of `site`; $v is the value, and $y is the value as a number
    parameters: str = "x"
    compiled: bool = True  # whether Numba compiles `site`, or the interpreter runs it
    defaults: bool = True  # whether `site` may have one more parameter, with a default
    crosses: bool = False  # whether the value passes between the interpreter and compiled code


CALLER = "\nkernel = njit(lambda x: inner(x) * 2)"
STUB = "def inner(x): pass\n"
ARRAY = "np.full(3, x)"
LOOP = "total = 0.0\nfor i in prange(4):\n    total += x + $y\nreturn total"
GUFUNC = {"body": "out[0] = x[0] + $y", "parameters": "x, out", "defaults": False}
STENCIL = {"body": "return a[-1] + $y", "parameters": "a", "defaults": False}
BOX = "Box$n = jitclass([('x', types.float64)])(type('Holder', (), {{'__init__': initialise, 'get': {}}}))"
INITIALISE = "def initialise(self, x): self.x = x\n"
METHOD = {"body": "return self.x + $y", "parameters": "self"}
CONSTANT = "context.get_constant(types.float64, float($y))"

COMPILED = {
    "body": Use("kernel = njit(site)"),
    "declared signature": Use("kernel = njit('f8(f8)')(site)", defaults=False),
    "body that warns": Use("kernel = njit(parallel=True)(site)"),
    "return value": Use(
        "inner = njit(site)\ndef kernel(x):\n    v = inner(x)\n    return x + $w, is_own(v)", "return $v", crosses=True
    ),
    "callee": Use("inner = njit(site)" + CALLER),
    "callee's callee": Use("inner = njit(site)\nmiddle = njit(lambda x: inner(x))\nkernel = njit(lambda x: middle(x))"),
    "callee of a fastmath caller": Use("inner = njit(site)\nkernel = njit(fastmath=True)(lambda x: inner(x))"),
    "inlined callee": Use("inner = njit(inline='always')(site)" + CALLER),
    "function argument": Use("inner = njit(site)\napply = njit(lambda f, x: f(x))\nkernel = lambda x: apply(inner, x)"),
    "first-class function": Use(
        "inner = njit(site)\n"
        "apply = njit((types.FunctionType(types.float64(types.float64)), types.float64))(lambda f, x: f(x))\n"
        "kernel = lambda x: apply(inner, x)",
        "return np.float64(x + $y)",
        defaults=False,
    ),
    "jitable": Use("inner = register_jitable(site)" + CALLER),
    "overload": Use(STUB + "overload(inner, strict=False)(lambda x: site)" + CALLER),
    "inlined overload": Use(STUB + "overload(inner, inline='always')(lambda x: site)" + CALLER, defaults=False),
    "overloaded method": Use(
        "extending.overload_method(types.Number, 'method$n')(lambda x: site)\nkernel = njit(lambda x: x.method$n())",
        defaults=False,
    ),
    "overloaded attribute": Use(
        "extending.overload_attribute(types.Number, 'field$n')(lambda x: site)\nkernel = njit(lambda x: x.field$n)",
        defaults=False,
    ),
    "compile_internal": Use(
        "@intrinsic\ndef inner(typing, x):\n"
        "    return types.float64(x), lambda context, builder, *call: context.compile_internal(builder, site, *call)"
        + CALLER,
        defaults=False,
    ),
    "inlined closure": Use("kernel = njit(site)", "def add(t):\n    return t + $y\nreturn add(x)"),
    "escaping closure": Use(
        "apply = njit(lambda f, x: f(x))\nkernel = njit(site)", "def add(t):\n    return t + $y\nreturn apply(add, x)"
    ),
    "comprehension": Use("kernel = njit(site)", "return [x + $y for _ in range(2)][1]"),
    "try block": Use("kernel = njit(site)", "try:\n    return x + $y\nexcept Exception:\n    return -1.0"),
    "argument of an exception": Use("kernel = njit(site)", "raise ValueError(x + $y)"),
    "generator": Use("inner = njit(site)\nkernel = lambda x: inner(x)", "yield x + $y"),
    "generator in a kernel": Use("inner = njit(site)\nkernel = njit(lambda x: next(inner(x)))", "yield x + $y"),
    "parfor": Use("kernel = njit(parallel=True)(site)", LOOP),
    "stencil": Use(f"inner = stencil(site)\nkernel = njit(lambda x: inner({ARRAY})[1])", **STENCIL),
    "jitclass method": Use(INITIALISE + BOX.format("site") + "\nkernel = lambda x: Box$n(x).get()", **METHOD),
    "jitclass property in a kernel": Use(
        INITIALISE + BOX.format("property(site)") + "\nkernel = njit(lambda x: Box$n(x).get)", **METHOD
    ),
    "vectorize": Use(f"inner = vectorize(['f8(f8)'])(site)\nkernel = lambda x: inner({ARRAY})", defaults=False),
    "lazy vectorize in a kernel": Use("inner = vectorize(site)" + CALLER, defaults=False),
    "parallel vectorize": Use(
        f"inner = vectorize(['f8(f8)'], target='parallel')(site)\nkernel = lambda x: inner({ARRAY})", defaults=False
    ),
    "guvectorize": Use(
        f"inner = guvectorize(['(f8[:], f8[:])'], '(n)->()')(site)\nkernel = lambda x: inner({ARRAY})", **GUFUNC
    ),
    "lazy guvectorize": Use(
        f"inner = guvectorize('(n)->()')(site)\nkernel = lambda x: inner({ARRAY}, np.zeros(()))", **GUFUNC
    ),
    "cfunc": Use("callback = cfunc('f8(f8)')(site)\nkernel = callback.ctypes", defaults=False),
    "around an objmode block": Use(
        "kernel = njit(site)", "t = x + $y\nwith objmode(u='float64'):\n    u = float(t)\nreturn u"
    ),
}

INTERPRETED = {
    "argument": Use("inner = njit(lambda x, v: x + $w)\nkernel = site", "return inner(x, $v)", crosses=True),
    "objmode block": Use("kernel = njit(site)", "with objmode(u='float64'):\n    u = float(x + $y)\nreturn u"),
    "objmode callback": Use(
        "def wrap(callback):\n    @njit\n    def kernel(x):\n        with objmode(u='float64'):\n"
        "            u = callback(x)\n        return u\n    return kernel\nkernel = wrap(site)",
        "return float(x + $y)",
    ),
    "forceobj": Use("kernel = jit(forceobj=True)(site)"),
    "typing of an overload": Use(
        STUB + "overload(inner, strict=False)(site)" + CALLER, "k = float($y)\nreturn lambda x: x + k"
    ),
    "source made by an overload": Use(
        STUB + "overload(inner, strict=False)(site)" + CALLER, "return eval('lambda x: x + %r' % float($y))"
    ),
    "typing of an intrinsic": Use(
        "inner = intrinsic(site)" + CALLER,
        "k = float($y)\nreturn types.float64(x), lambda context, *_: context.get_constant(types.float64, k)",
        "typing, x",
        defaults=False,
    ),
    "code of an intrinsic": Use(
        "@intrinsic\ndef inner(typing, x): return types.float64(x), site" + CALLER,
        f"return {CONSTANT}",
        "context, builder, signature, args",
    ),
    "lower_builtin": Use(
        STUB + "extending.type_callable(inner)(lambda context: lambda x: types.float64)\n"
        "extending.lower_builtin(inner, types.Number)(site)" + CALLER,
        f"return {CONSTANT}",
        "context, builder, signature, args",
    ),
}

USES = {**COMPILED, **{name: use._replace(compiled=False) for name, use in INTERPRETED.items()}}
