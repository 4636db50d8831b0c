"""fetch.py [--seconds=S] [--until=FILE] [--size=BYTES] NAME...: a stand-in for a JIT compiler.

It gets each named kernel through the hooks' client, and checks its bytes. Each build adds its name to
WORKDIR/built, and takes S seconds or lasts until FILE exists.
With no name, it reads names from each line of its input, and prints the line when it has got those kernels.
"""

import os
import sys
import time

from _jitonce import client

options = dict(word[2:].split("=") for word in sys.argv[1:] if word.startswith("--"))


def code_of(name):
    return name.encode().ljust(int(options.get("size", 1000)), b".")


def build(name):
    with open(os.path.join(os.environ["WORKDIR"], "built"), "a") as log:
        log.write(f"{name}\n")
    time.sleep(float(options.get("seconds", 0)))
    while not os.path.exists(options.get("until", "/")):
        time.sleep(0.02)
    return code_of(name)


def fetch(names):
    for name in names:
        key = client.Key("fetch", name, {"source": name})
        if client.once(key, load=bytes, build=lambda name=name: build(name), dump=bytes) != code_of(name):
            raise SystemExit(f"wrong bytes for {name}")


if named := [word for word in sys.argv[1:] if not word.startswith("--")]:
    fetch(named)
else:
    for line in sys.stdin:
        fetch(line.split())
        print(line, end="", flush=True)
