"""Distributions whose kernels call SciPy's special functions by their addresses."""

import probe  # noqa: F401
import numpy as np
from numba_stats import norm, poisson, t
from show import show

x = np.linspace(0.1, 0.9, 20)
show(norm.pdf(x, 0.0, 1.0), norm.ppf(x, 0.0, 1.0), t.cdf(x, 3.0, 0.0, 1.0), poisson.cdf(np.arange(5.0), 2.0))
