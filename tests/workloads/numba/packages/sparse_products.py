"""Sparse makes kernels in closures, and gives its arrays a Numba type."""

import numpy as np
import probe  # noqa: F401
import sparse
from numba import njit

a = sparse.COO.from_numpy(np.arange(16.0).reshape(4, 4) % 3)
print((a @ a).todense().tolist(), (a + a.T)[1:3].sum(axis=0).todense().tolist())
print(njit(cache=True)(lambda x: x.data.sum() + x.shape[0])(a))
