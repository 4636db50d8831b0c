"""A solver factory takes a callback of the main script, which logs to a global list. Nothing is edited."""

from numba import njit, objmode

history = []


def record(x):
    history.append(x)


def make_solver(callback):
    @njit
    def solve(n):
        for i in range(n):
            with objmode():
                callback(i)

    return solve


make_solver(record)(3)
assert history == [0, 1, 2], history
