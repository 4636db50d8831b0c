"""An Enum of the main script has a method that reads a 200 MB array. Fails if five warm loads take 0.5 s of CPU."""

import enum
import sys
import time
import numpy as np
from numba import njit

DATA = np.ones((2, 12_500_000))


class Channel(enum.Enum):
    RED = 0
    BLUE = 1

    def samples(self):  # Python only
        return DATA[self.value]


njit(lambda: 0)()
start = time.process_time()
for k in range(5):
    njit(cache=True)((lambda step: lambda: Channel.BLUE.value + step)(k))()
took = time.process_time() - start
print(f"{took:.2f} s")
assert sys.argv[1] == "1" or took < 0.5, took
