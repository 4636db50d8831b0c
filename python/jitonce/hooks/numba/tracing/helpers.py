"""How each of Numba's lowering helpers was first compiled in this process.

Numba lowers some operations, such as complex division, by compiling a small Python function. It keeps the first such
compile for all later kernels, although that took on the `fastmath` and `boundscheck` of the kernel that came first.
So, as with callees, an entry lists the helpers that it contains, and the options of each.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from numba.core import types
from numba.core.cpu_options import FastMathOptions

from ..keys.contents import is_plain
from ..keys.graph import digest_of
from ..keys.names import ADDRESS, name_of
from . import trace

Options = tuple[tuple[str, ...], bool]  # fastmath flags, and boundscheck

_USUAL: Options = ((), False)


class Use(NamedTuple):
    options: Options
    natural: bool  # whether a process with no history would compile it with these options here


_first: dict[str, Options] = {}  # by name, for those that were compiled or that a loaded kernel contains
_only_loaded: set[str] = set()


def name(context: Any, function: Any, signature: Any) -> str:
    """The key of Numba's own table of helpers, in a form that all processes agree on."""
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    closure = [_text_of(value) for value in cells]
    details = (str(function.__code__.co_firstlineno), str(signature), type(context.error_model).__name__, *closure)
    return f"{name_of(function)} {digest_of(ADDRESS.sub('', ' '.join(details)))[:12]}"


def ignores_options(function: Any) -> bool:
    """The helper that allocates arrays only passes integers on, so neither option changes its code.

    Nearly every kernel contains it. Were it listed, all their keys would depend on which was compiled first.
    """
    return name_of(function) == "numba.np.arrayobj._call_allocator"


def context_for(helper: str, context: Any) -> Any:
    """Had an earlier kernel been compiled and not loaded, the helper would have taken that kernel's options."""
    fastmath, boundscheck = options = _first[helper] if helper in _only_loaded else _options_of(context)
    if options == _options_of(context):
        return context
    return context.subtarget(fastmath=bool(fastmath) and FastMathOptions(set(fastmath)), enable_boundscheck=boundscheck)


def note(helper: str, library: Any, *, compiled_in: Any, asked_in: Any) -> None:
    used = trace.of(library)
    if used is not None and trace.stack:
        options = used.helper_options = used.helper_options or _options_of(compiled_in)
        _first.setdefault(helper, options)
        _only_loaded.discard(helper)
        trace.stack[-1].helpers.setdefault(helper, Use(options, options == _options_of(asked_in)))


def differences(table: dict[str, Use]) -> dict[str, str]:
    """Describe the helpers that this process would link with other options than an entry has."""
    return {
        f"first compile of {helper}": _describe(_first[helper]) if helper in _first else "none yet"
        for helper, (options, natural) in table.items()
        if (_first[helper] != options if helper in _first else not natural)
    }


def adopt(table: dict[str, Use]) -> None:
    """Carry on as if the helpers inside a loaded kernel had been compiled here."""
    for helper, use in table.items():
        if helper not in _first:
            _first[helper] = use.options
            _only_loaded.add(helper)


def _text_of(value: Any) -> str:
    return repr(value) if isinstance(value, (types.Type, tuple)) or is_plain(value) else name_of(value)


def _options_of(context: Any) -> Options:
    return tuple(sorted(getattr(context.fastmath, "flags", ()))), bool(context.enable_boundscheck)


def _describe(options: Options) -> str:
    return "usual options" if options == _USUAL else f"fastmath={','.join(options[0])} boundscheck={options[1]}"
