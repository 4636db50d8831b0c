"""crowd.py RANKS BYTES: forks ranks that all wait for one kernel of that size, which the parent compiles.

Each rank makes the file loading.N when it has the kernel, and stays in the middle of its load until the file go exists.
Each build adds a line to the file built.
"""

import os
import sys
import time
from pathlib import Path

from _jitonce import client

ranks, size = map(int, sys.argv[1:])
key = client.Key("crowd", "common", {})
asked, asking = os.pipe()
released, release = os.pipe()


def build():
    with open("built", "a") as log:
        log.write("common\n")
    return bytes(size)


def run_rank(rank):
    def load(code):
        Path(f"loading.{rank}").touch()
        os.read(released, 1)
        return code

    os.close(release)
    client.call("flush", {})  # connects
    os.write(asking, b".")
    return len(client.once(key, load=load, build=lambda: load(build()), dump=bytes)) == size


with client.get(key) as ticket:
    for rank in range(ranks):
        if os.fork() == 0:
            os._exit(not run_rank(rank))
    for _ in range(ranks):
        os.read(asked, 1)
    ticket.put(build())
while not os.path.exists("go"):
    time.sleep(0.05)
os.close(release)
sys.exit(sum(os.wait()[1] for _ in range(ranks)) > 0)
