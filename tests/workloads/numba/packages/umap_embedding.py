"""An embedding, by kernels with cache=True that declare their locals."""

import probe  # noqa: F401
import numpy as np
import umap
from show import show

points = np.random.default_rng(0).normal(size=(300, 10)).astype("f4")
show(umap.UMAP(random_state=1, n_jobs=1, n_epochs=20, init="random").fit(points).embedding_)
