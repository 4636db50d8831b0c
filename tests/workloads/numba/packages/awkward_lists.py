"""Awkward Array registers its types, operators and lowering through an entry point."""

import awkward as ak
import probe  # noqa: F401
from numba import njit


@njit(cache=True)
def total(events):
    result = 0.0
    for event in events:
        for particle in event.particles:
            result += particle.x * len(event.particles) + event.weight
    return result


@njit(cache=True)
def first(events):
    return events[0].particles


events = ak.Array([{"weight": 2, "particles": [{"x": 1.5}, {"x": 2.5}]}, {"weight": 3, "particles": []}])
print(total(events), first(events).tolist())
