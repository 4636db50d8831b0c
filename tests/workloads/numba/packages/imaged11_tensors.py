"""Importing ImageD11's tensor_map compiles a dozen parallel gufuncs."""

import numpy as np
import probe  # noqa: F401
from ImageD11.sinograms import tensor_map

ubi = 4 * np.eye(3) + np.random.default_rng(0).normal(0, 0.01, (1, 4, 4, 3, 3))
tensors = tensor_map.TensorMap(maps={"UBI": ubi})
cell = np.array([4, 4, 4, 90, 90, 90.0])
strain = tensor_map.ubi_and_unitcell_to_eps_sample(ubi, cell)
for result in (tensors.UB, tensors.unitcell, tensors.B, tensors.U, tensors.euler, strain):
    print(result.tobytes().hex())
