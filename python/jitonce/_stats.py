"""stats(): the figures of `jitonce stats --json`, and how a notebook shows them."""

from __future__ import annotations

import html
import os
from collections.abc import Callable
from typing import Any

from . import _binary, _switch
from ._keywords import naming_valid_keywords, spell, variable


class Stats(dict[str, Any]):
    """The object that `jitonce stats --json` prints. Its fields are attributes too."""

    hits: int
    compiles: int
    waits: int
    bypasses: int
    seconds_compiling: float
    seconds_waiting: float
    seconds_saved: float
    entries: int
    bytes: int
    runtimes: dict[str, dict[str, Any]]
    store: str

    _scope = "all jobs on record"

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"there is no figure {name!r}; there are {', '.join(self)}") from None

    def __repr__(self) -> str:
        rows = self._rows()
        first, *widths = (max(map(len, column)) for column in zip(*rows))
        lines = ["  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows]
        return "\n".join([self._heading(), *lines])

    def _repr_html_(self) -> str:
        head, *body = ([html.escape(cell) for cell in row] for row in self._rows())
        rows = "".join(f"<tr><th>{name}</th><td>{'</td><td>'.join(cells)}</td></tr>" for name, *cells in body)
        return (
            f"<p>{html.escape(self._heading())}</p>"
            f"<table><thead><tr><th>{'</th><th>'.join(head)}</th></tr></thead><tbody>{rows}</tbody></table>"
        )

    def _heading(self) -> str:
        entries = "1 entry" if self.entries == 1 else f"{self.entries} entries"
        return f"jitonce: {self._scope}; the store {self.store} holds {entries} in {_size(self.bytes)}"

    def _rows(self) -> list[list[str]]:
        rows = [["runtime", *(title for title, _, _ in _COLUMNS)]]
        for name, figures in (*sorted(self.runtimes.items()), ("total", self)):
            rows.append([name, *(show(figures[field]) for _, field, show in _COLUMNS)])
        return rows


@naming_valid_keywords
def stats(
    *, job: str | int | None = None, since: _switch.Duration | None = None, store: _switch.Path | None = None
) -> Stats:
    """Count the hits, compiles, waits and bypasses of this process and of the processes and jobs that it has started.

    `job` counts a scheduler's job instead, and `since` every job within that time.
    With `store` alone, or in a process that was never enabled, it counts all jobs on record.
    """
    flags = {name: spell(name, value) for name, value in {"job": job, "since": since}.items() if value is not None}
    if not flags and store is None and _switch.session():
        flags["session"] = _switch.session()
    found = Stats(_binary.ask(prepare_query(store), "stats", *(f"--{name}={text}" for name, text in flags.items())))
    for name, text in flags.items():
        found._scope = {"job": f"job {text}", "since": f"the last {since}", "session": "this session"}[name]
    return found


def prepare_query(store: _switch.Path | None) -> dict[str, str]:
    """Have this node's journal written out, and return the environment for a command that reads it."""
    settings = {**_switch.chosen, **({} if store is None else {"store": spell("store", store)})}
    _switch.flush_journal()
    return {**os.environ, **{variable(name): text for name, text in settings.items()}}


def _size(count: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if count < 1024:
            return f"{count:.0f} {unit}"
        count /= 1024
    return f"{count:.1f} GiB"


_COLUMNS: list[tuple[str, str, Callable[[Any], str]]] = [
    ("hits", "hits", str),
    ("compiles", "compiles", str),
    ("waits", "waits", str),
    ("bypasses", "bypasses", str),
    ("compiling", "seconds_compiling", "{:.1f} s".format),
    ("saved", "seconds_saved", "{:.1f} s".format),
]
