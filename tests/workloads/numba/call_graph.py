"""call_graph.py DEPTH top|each [--count]: kernels that each call the two below, run from the top or one by one.

With --count it prints how many times jitonce read a function's references.
"""

import importlib
import sys

import probe

depth = int(sys.argv[1])
lines = ["from numba import njit", "STEP = 1"]
for level in range(depth):
    result = f"f{level - 1}(x) + STEP if x > 0 else f{level - 2}(x)" if level > 1 else "x + STEP"
    lines.append(f"@njit(cache=True)\ndef f{level}(x):\n    return {result}")
source = probe.WORKDIR / f"chain{depth}.py"
if not source.exists():
    source.write_text("\n".join(lines))
sys.path.insert(0, str(probe.WORKDIR))
sys.setrecursionlimit(100 * depth + 1000)
chain = importlib.import_module(source.stem)

chain.f0(1)
readings = []
if "--count" in sys.argv:
    frozen = sys.modules["_jitonce.numba.keys.frozen"]
    references = frozen.references
    frozen.references = lambda *args, **keywords: readings.append(1) or references(*args, **keywords)
for level in range(1 if sys.argv[2] == "each" else depth - 1, depth):
    probe.check(getattr(chain, f"f{level}")(1), level + 1)
if readings:
    print(len(readings))
