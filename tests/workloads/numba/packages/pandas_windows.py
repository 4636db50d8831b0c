"""Rolling windows and groups with engine="numba", which builds closures over the functions that it is given."""

import probe  # noqa: F401
import numpy as np
import pandas as pd
from show import show

random = np.random.default_rng(0)
table = pd.DataFrame({"k": random.integers(0, 5, 500), "v": random.normal(size=500)})
show(
    table.v.rolling(10).apply(lambda x: np.sum(x * x) + 1, raw=True, engine="numba"),
    table.v.rolling(10).mean(engine="numba"),
    table.groupby("k").v.agg(lambda values, index: values.max() - values.min(), engine="numba"),
    table.groupby("k").v.sum(engine="numba"),
    table.v.ewm(com=2).mean(engine="numba"),
)
