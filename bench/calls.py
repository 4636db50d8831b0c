"""Counts operations on a store from outside, by strace."""

from pathlib import Path
from typing import NamedTuple

import environments


class Call(NamedTuple):
    time: float
    name: str


def traced(log: Path) -> list[object]:
    """Put this before a command. The agent that it starts is traced too."""
    environments.debian("bench")
    return ["strace", "-f", "--seccomp-bpf", "-qq", "-ttt", "-e", "trace=%file", "-o", log]


def calls_on(store: object, log: Path) -> list[Call]:
    """The system calls that named a path in the store. A listing counts once, as its open."""
    lines = [line.split(maxsplit=2) for line in log.read_text().splitlines() if f'"{store}' in line]
    calls = [Call(float(time), rest.partition("(")[0]) for _, time, rest in lines]
    return [call for call in calls if call.name != "execve"]
