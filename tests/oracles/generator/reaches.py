"""The ways in which a generated program's function, `site`, reaches the value."""

from typing import NamedTuple


class Reach(NamedTuple):
    """In `store`, `read` and `define`, $value stands for the expression that makes the value."""

    read: str  # the expression inside `site`
    store: str = ""  # puts the value where `read` finds it; may be run again, to change it
    setup: str = ""
    first_line: str = ""  # of `site`
    parameter: str = ""  # one more for `site`
    define: str = "$site"  # $site is the definition, and $text is the same as a string
    compiled: bool = True  # whether compiled code can read it in this way


MODULE = "settings = sys.modules['settings$n'] = ModuleType('settings$n')"
IN_MODULE = "settings.V = $value"
LAZY_MODULE = f"""{MODULE}
table = {{}}
def look_up(name):
    if name in table: return table[name]
    raise AttributeError(name)
settings.__getattr__ = look_up"""
FACTORY = "def factory(v):\n    $site\n    return site\nsite = factory({})"
ALIAS = "alias = settings"

COMPILED = {
    "global": Reach("V", "V = $value"),
    "global that hides a builtin": Reach("divmod", "divmod = $value"),
    "builtin": Reach("V$n", "builtins.V$n = $value"),
    "local alias": Reach("alias", "V = $value", first_line="alias = V"),
    "closure": Reach("v", define=FACTORY.format("$value")),
    "rewritten cell": Reach("v", define=FACTORY.format("None") + "\nset_cell(site, $value)"),
    "default": Reach("v", parameter="v=$value"),
    "rewritten default": Reach("v", parameter="v=None", define="$site\nsite.__defaults__ = ($value,)"),
    "tuple element": Reach("ITEMS[1]", "ITEMS = (0, $value)"),
    "named tuple field": Reach(
        "OPTIONS.v", "OPTIONS = Options($value)", "Options = collections.namedtuple('Options', 'v')"
    ),
    "jitted getter": Reach("get()", "V = $value\nget = njit(lambda: V)"),
    "module attribute": Reach("settings.V", IN_MODULE, MODULE),
    "submodule attribute": Reach(
        "settings.sub.V", "settings.sub.V = $value", MODULE + "\nsettings.sub = ModuleType('sub')"
    ),
    "module alias": Reach("alias.V", IN_MODULE, MODULE, ALIAS),
    "module in a closure": Reach("v.V", IN_MODULE, MODULE, define=FACTORY.format("settings")),
    "module passed to a function": Reach(
        "get(settings)", IN_MODULE, MODULE + "\nget = register_jitable(lambda m: m.V)"
    ),
    "getattr": Reach("getattr(settings, 'V')", IN_MODULE, MODULE),
    "module __getattr__": Reach("settings.V", "table['V'] = $value", LAZY_MODULE),
    "module __getattr__ by alias": Reach("alias.V", "table['V'] = $value", LAZY_MODULE, ALIAS),
    "module property": Reach(
        "alias.V",
        "V = $value",
        "settings = type('Settings', (ModuleType,), {'V': property(lambda self: V)})('settings')",
        ALIAS,
    ),
    "attribute added to NumPy": Reach("np.V$n", "np.V$n = $value"),
    "generated code": Reach("V", define="space = {**globals(), 'V': $value}\nexec($text, space)\nsite = space['site']"),
    "generated in math's namespace": Reach(
        "V", define="space = {**globals(), **vars(math), 'V': $value}\nexec($text, space)\nsite = space['site']"
    ),
    "copied function": Reach("V", define="$site\nsite = FunctionType(site.__code__, {**globals(), 'V': $value})"),
    "function named after NumPy's": Reach("V", "V = $value", define="$site\nsite.__module__ = 'numpy'"),
}

INTERPRETED = {
    "class attribute": Reach("Settings.V", "Settings.V = $value", "class Settings: pass"),
    "inherited attribute": Reach("Derived.V", "Base.V = $value", "class Base: pass\nclass Derived(Base): pass"),
    "private attribute": Reach("holder._v", "holder._v = $value", "holder = type('Holder', (), {})()"),
    "property": Reach("holder.v", "V = $value", "holder = type('Holder', (), {'v': property(lambda self: V)})()"),
    "function attribute": Reach("holder.v", "holder.v = $value", "def holder(): pass"),
    "dict element": Reach("table['v']", "table['v'] = $value", "table = {}"),
    "list element": Reach("items[0][0]", "items[0] = [$value]", "items = [None]"),
    "partial": Reach("get()", "get = functools.partial(operator.getitem, [$value], 0)"),
    "memoised function": Reach("get()", "V = $value\nget = functools.lru_cache(lambda: V)"),
    "context variable": Reach("variable.get()", "variable.set($value)", "variable = contextvars.ContextVar('v')"),
    "thread-local": Reach("local.v", "local.v = $value", "local = threading.local()"),
    "globals()": Reach("globals()['V']", "V = $value"),
    "sys.modules": Reach("sys.modules['settings$n'].V", IN_MODULE, MODULE),
    "import statement": Reach("V", IN_MODULE, MODULE, "from settings$n import V"),
}

REACHES = {**COMPILED, **{name: reach._replace(compiled=False) for name, reach in INTERPRETED.items()}}
