"""Points and lines on a canvas, by kernels that the package generates and that take each other as arguments."""

import probe  # noqa: F401
import datashader as ds
import datashader.transfer_functions as tf
import numpy as np
import pandas as pd
from show import show

table = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 3)), columns=["x", "y", "v"])
canvas = ds.Canvas(60, 60)
means = canvas.points(table, "x", "y", ds.mean("v"))
show(
    means,
    canvas.line(table, "x", "y", ds.count()),
    canvas.line(table, "x", "y", ds.max("v"), line_width=1),
    tf.spread(tf.shade(means)),
)
