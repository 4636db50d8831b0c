"""QuantEcon uses overloads, named tuples, functions as arguments and LAPACK."""

import numpy as np
import probe  # noqa: F401
import quantecon
from numba import njit

chain = quantecon.MarkovChain([[0.9, 0.1], [0.3, 0.7]])
print(chain.stationary_distributions.tolist(), chain.simulate(20, random_state=0).tolist())
print(quantecon.optimize.brentq(njit(lambda x: x * x - 2), 0.0, 2.0))
print(quantecon.optimize.linprog_simplex(np.ones(2), A_ub=np.array([[1.0, 2], [3, 1]]), b_ub=np.ones(2)).x.tolist())
print(quantecon.game_theory.support_enumeration(quantecon.game_theory.NormalFormGame([[3, 0], [2, 1]])))
