"""A matrix profile, by parallel fastmath kernels that have no cache=True."""

import probe  # noqa: F401
import numpy as np
import stumpy
from show import show

profile = stumpy.stump(np.random.default_rng(0).normal(size=1000), 30)
show(profile[:, 0].astype(float), profile[:, 1].astype(int))
