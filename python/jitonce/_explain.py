"""explain(): the answer of `jitonce explain --json`, and how a notebook shows it."""

from __future__ import annotations

import html
from typing import Any

from . import _binary, _switch
from ._keywords import spell
from ._stats import prepare_query


class Explanation(dict[str, Any]):
    """The object that `jitonce explain --json` prints. Its fields are attributes too."""

    job: str
    command: str
    hits: int
    causes: list[dict[str, Any]]
    kernels: list[dict[str, Any]]

    _text = ""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"there is no field {name!r}; there are {', '.join(self)}") from None

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self._text)}</pre>"

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(self._text)


def explain(
    kernel: str | None = None, *, job: str | int | None = None, store: _switch.Path | None = None
) -> Explanation:
    """Say where the compile time of this process went, and of the processes and jobs that it has started.

    `kernel` is a name or a part of one between dots, and may hold * for any text. `job` explains that job instead.
    With `store` alone, or in a process that was never enabled, it explains your last job.
    """
    flags = [] if job is None else [f"--job={spell('job', job)}"]
    if not flags and store is None and _switch.session():
        flags.append(f"--session={_switch.session()}")
    names = [] if kernel is None else ["--", spell("kernel", kernel)]
    found = Explanation(_binary.ask(prepare_query(store), "explain", "--with-text", *flags, *names))
    found._text = found.pop("text").rstrip()
    return found
