"""numbagg makes gufuncs on demand, some from rewritten source."""

import numbagg
import numpy as np
import probe  # noqa: F401

x = np.random.default_rng(0).normal(size=(3, 20))
x[x > 1] = np.nan
print(numbagg.nanmean(x, axis=1).tolist(), numbagg.move_mean(x, window=3, min_count=1).tolist())
print(numbagg.group_nansum(x, np.arange(20) % 3, axis=1).tolist(), numbagg.ffill(x).tolist())
