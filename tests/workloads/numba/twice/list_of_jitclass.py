"""A kernel returns a typed.List of jitclass instances. Step 2 edits another kernel, which appends to that list."""

import sys
from numba import float64, njit
from numba.experimental import jitclass
from numba.typed import List

X = float(sys.argv[1])


@jitclass([("x", float64)])
class Particle:
    def __init__(self, x):
        self.x = x


@njit
def make(n):
    particles = List()
    for i in range(n):
        particles.append(Particle(float(i)))
    return particles


@njit
def inject(particles):
    particles.append(Particle(X))


particles = make(2)
inject(particles)
assert [p.x for p in particles] == [0, 1, X]
assert isinstance(particles[0], Particle)
