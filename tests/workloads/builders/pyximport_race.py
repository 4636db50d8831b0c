"""Processes import the same .pyx modules through pyximport on one cold build directory.

Start four together, with one HOME and directory:  python THIS 4 [ROUNDS]
Right: all print "ok" (and each module would be built by only one of them).
"""

import importlib
import os
import pathlib
import sys
import time

import pyximport

pyximport.install(language_level=3)
sys.path.insert(0, ".")
os.environ["CFLAGS"] = "-O0"
peers, rounds = int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 4
links, failed = [], []
sys.addaudithook(lambda name, args: name == "subprocess.Popen" and "-shared" in args[1] and links.append(1))
for k in range(rounds):
    try:
        with open(f"piece{k}.pyx", "x") as source:
            source.write(f"def number():\n    return {k}\n")
    except FileExistsError:
        pass
    gate = pathlib.Path(f"gate{k}")
    gate.mkdir(exist_ok=True)
    (gate / str(os.getpid())).touch()
    limit = time.time() + 90
    while len(os.listdir(gate)) < peers:
        assert time.time() < limit, "a peer is gone"
        time.sleep(0.01)
    importlib.invalidate_caches()
    try:
        assert importlib.import_module(f"piece{k}").number() == k
    except ImportError as error:
        failed.append(str(error).strip()[-110:])
assert not failed, f"{len(failed)} of {rounds} imports failed: {failed[0]}"
print("ok,", len(links), "built here")
