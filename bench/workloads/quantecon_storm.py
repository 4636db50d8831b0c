"""quantecon_storm.py [SEED]: calls QuantEcon's cached solvers, in an order shuffled by SEED if one is given."""

import random
import sys

import numpy as np
import quantecon as qe

chain = [[0.9, 0.1], [0.3, 0.7]]
game = qe.game_theory.NormalFormGame([[3, 0], [2, 1]])
cases = [
    (lambda: qe.gth_solve(chain), [0.75, 0.25]),
    (lambda: qe.optimize.linprog_simplex(np.ones(2), np.array([[1.0, 2], [3, 1]]), np.ones(2)).x, [0.2, 0.4]),
    (lambda: qe.optimize.minmax(np.array([[1.0, -1], [-1, 1]]))[1], [0.5, 0.5]),
    (lambda: qe.game_theory.lemke_howson(game)[0], [1, 0]),
    (lambda: qe.simplex_grid(2, 1), [[0, 1], [1, 0]]),
]
if len(sys.argv) > 1:
    random.Random(sys.argv[1]).shuffle(cases)
for solve, want in cases:
    np.testing.assert_allclose(solve(), want)
