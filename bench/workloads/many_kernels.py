"""many_kernels.py COUNT: calls that many different cached Numba kernels, from a module that it writes if need be."""

import importlib
import sys
from pathlib import Path

count = int(sys.argv[1])
source = Path("generated.py")
if not source.exists():
    kernels = "".join(f"@njit(cache=True)\ndef k{i}(x):\n    return x + {i}\n" for i in range(count))
    source.write_text(f"from numba import njit\n{kernels}")
sys.path.insert(0, ".")
module = importlib.import_module(source.stem)
for i in range(count):
    assert getattr(module, f"k{i}")(1) == i + 1
