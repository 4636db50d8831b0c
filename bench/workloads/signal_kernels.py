"""Ordinary NumPy-style kernels, in a module that a worker can import."""

import numpy as np
from numba import njit


@njit
def smooth(a: np.ndarray) -> float:
    out = np.zeros_like(a)
    for i in range(len(a)):
        out[i] = np.mean(a[max(0, i - 2) : i + 3])
    return out.sum()


@njit
def ranks(a: np.ndarray) -> float:
    out = np.empty(len(a))
    out[np.argsort(a)] = np.arange(len(a))
    return out[-1]


@njit
def spread(a: np.ndarray) -> float:
    return np.percentile(a, 90.0) - np.median(a)


@njit
def modes(a: np.ndarray) -> float:
    counts = {0: 0}
    for value in a:
        counts[int(5 * value)] = counts.get(int(5 * value), 0) + 1
    return len(counts)


@njit
def slopes(a: np.ndarray) -> float:
    return np.abs(np.diff(np.cumsum(a))).max()


@njit
def tallest_bin(a: np.ndarray) -> float:
    return np.histogram(a, 8)[0].max()


@njit
def resampled(a: np.ndarray) -> float:
    return np.interp(np.linspace(a[0], a[-1], 7), a, a * a).std()


@njit
def echo(a: np.ndarray) -> float:
    return np.roll(a, 3)[np.searchsorted(a, a[5])] + np.outer(a, a).var()


ALL = [smooth, ranks, spread, modes, slopes, tallest_bin, resampled, echo]
