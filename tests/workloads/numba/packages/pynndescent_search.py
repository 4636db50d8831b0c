"""PyNNDescent passes jitted metrics as arguments and closures, under fastmath."""

import numpy as np
import probe  # noqa: F401
import pynndescent

points = np.random.default_rng(0).normal(size=(200, 5)).astype("f4")
index = pynndescent.NNDescent(points, n_neighbors=10, random_state=0, n_jobs=1)
print(index.neighbor_graph[0].tolist(), index.query(points[:5], k=3)[0].tolist())
