"""What programs and packages have registered with the CUDA target: overloads, typing, lowering and data models.

On the CPU, tracing finds out which extensions a compile consulted. Here every extension counts that it could consult,
by all the Python code and data that the extension can reach. That costs some compiles, and never gives stale code.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FunctionType
from typing import Any, NamedTuple

from numba.core import types

from ..numba.keys.extensions import is_foreign, is_foreign_class, is_foreign_subject
from ..numba.keys.names import is_installed, is_toolchain


class Extension(NamedTuple):
    subject: Any  # the function, class or type that it is for
    code: Any  # a template class, a function or a model
    details: Any = None  # such as the types that a lowering takes


class Extensions:
    """Those that are registered now.

    One for a function or a class of the program's can only serve code that leads to that subject, so it is attached to
    it. Any other, such as one for `np.sum` or for arrays, is general, and counts in every key.
    """

    def __init__(self) -> None:
        self.all = list(_registered())
        self.general: list[Extension] = []
        self._attached: dict[int, list[Extension]] = {}
        for extension in self.all:
            if _is_found_through_subject(extension):
                self._attached.setdefault(id(extension.subject), []).append(extension)
            else:
                self.general.append(extension)

    def attached(self, value: Any) -> list[Extension]:
        return self._attached.get(id(value), [])


def is_intrinsic(value: Any) -> bool:
    """numba-cuda has a class of its own for these, beside Numba's."""
    return type(value).__name__ == "_Intrinsic" and is_toolchain(type(value).__module__)


# By the id of a registry's list: how much of it has been read, and the program's extensions in that part.
_read: dict[int, tuple[int, list[Extension]]] = {}


def _registered() -> Iterator[Extension]:
    context = sys.modules["numba.cuda.descriptor"].cuda_target.target_context
    for registry in list(context.typing_context._registries):
        yield from _sift(registry.functions, _of_template)
        yield from _sift(registry.attributes, _of_template)
        yield from _sift(registry.globals, _of_global)
    for registry in list(context._registries):
        for name in ("functions", "getattrs", "setattrs", "casts", "constants"):
            yield from _sift(getattr(registry, name), _of_lowering)
    typeof = getattr(sys.modules.get("numba.cuda.typing.typeof"), "typeof_impl", None)
    for cls, code in (*context.data_model_manager._handlers.items(), *(typeof.registry.items() if typeof else ())):
        if is_foreign(code) or is_foreign(cls):
            yield Extension(cls, code)
    for module in ("numba.core.rewrites", "numba.cuda.core.rewrites"):
        stages = sys.modules[module].rewrite_registry.rewrites.items() if module in sys.modules else ()
        yield from (Extension(None, each, stage) for stage, rewrites in stages for each in rewrites if is_foreign(each))


def _sift(registrations: list[Any], extensions_of: Any) -> list[Extension]:
    """Numba's registries only grow, and hold thousands of its own."""
    count, found = _read.get(id(registrations), (0, []))
    news = registrations[count:]
    found = found + [extension for each in news for extension in extensions_of(each)]
    _read[id(registrations)] = count + len(news), found
    return found


def _of_template(template: Any) -> Iterator[Extension]:
    members, key = vars(template), getattr(template, "key", None)
    if (getattr(template, "metadata", None) or {}).get("target") == "cpu":
        return
    if "_definition_func" in members:  # an intrinsic
        is_theirs = is_foreign(template._definition_func)
    elif "_overload_func" in members:
        is_theirs = is_foreign(template._overload_func) or is_foreign_subject(key)
    else:
        is_theirs = is_foreign_class(template) or is_foreign_subject(key)
    if is_theirs:
        yield Extension(_subject(key), template)


def _of_global(registration: tuple[Any, Any]) -> Iterator[Extension]:
    value, numba_type = registration
    for template in getattr(numba_type, "templates", ()):
        yield from (extension._replace(subject=value) for extension in _of_template(template))
    if not hasattr(numba_type, "templates") and (is_foreign_subject(value) or is_foreign_subject(numba_type)):
        yield Extension(value, numba_type)


def _of_lowering(registration: tuple[Any, ...]) -> Iterator[Extension]:
    function, *keys, formal = registration
    # As it compiles, Numba registers lowerings that only pass a call on to an intrinsic or an overloaded method.
    if any(key is function for key in keys) or str(getattr(function, "__module__", "")).endswith("typing.templates"):
        return
    subjects = [_subject(each) for each in (*keys, *formal) if is_foreign_subject(each)]
    if subjects or is_foreign(function):
        yield Extension(subjects[0] if subjects else None, function, (keys, formal))


def _subject(key: Any) -> Any:
    return type(key) if types.Type in type(key).__mro__ else key


def _is_found_through_subject(extension: Extension) -> bool:
    """A fingerprint may stop at an installed package's version. That does not stand for what others add to it."""
    subject = extension.subject._defn if is_intrinsic(extension.subject) else extension.subject
    if not isinstance(subject, (FunctionType, type)) or not is_foreign_subject(subject):
        return False
    owner = str(subject.__module__)
    author = str(getattr(getattr(extension.code, "_overload_func", extension.code), "__module__", None))
    if not is_installed(getattr(sys.modules.get(owner), "__file__", None)):
        return True
    return is_toolchain(author) or author.partition(".")[0] == owner.partition(".")[0]
