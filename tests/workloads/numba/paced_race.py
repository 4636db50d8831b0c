"""paced_race.py int|float|check: two ranks compile one function for two types, and a third calls it afterwards.

The audit hook holds the ranks at the worst moments of writing Numba's own cache. If they share that cache, its
index then leads from the float signature to the code for integers, and `check` prints 6 for 7.5.
"""

import os
import sys
import time

from numba import njit

role = sys.argv[1]


def post(event):
    open(event, "w").close()


def wait(event):
    deadline = time.monotonic() + 40
    while not os.path.exists(event) and time.monotonic() < deadline:
        time.sleep(0.02)


def pace(name, arguments):
    if name != "os.rename" or role == "check":
        return
    if str(arguments[1]).endswith(".nbi"):
        post(f"{role}-read")
        wait("float-read" if role == "int" else "int-wrote")
    elif str(arguments[1]).endswith(".nbc") and role == "int":
        post("int-wrote")
        wait("float-done")


@njit(cache=True)
def triple(x):
    return 3 * x


sys.addaudithook(pace)
result = triple(2 if role == "int" else 2.5)
post(f"{role}-done")
if role == "check":
    print(result)
