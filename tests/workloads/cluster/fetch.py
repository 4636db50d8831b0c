"""fetch.py [--seconds=S] [--size=BYTES] NAME...: a stand-in for a JIT compiler, for tests of what surrounds one.

It gets each named kernel through the hooks' client, and checks its bytes. Each real build adds its name to WORKDIR/built.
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
    return code_of(name)


for name in (word for word in sys.argv[1:] if not word.startswith("--")):
    key = client.Key("fetch", name, {"source": name})
    if client.once(key, load=bytes, build=lambda name=name: build(name), dump=bytes) != code_of(name):
        raise SystemExit(f"wrong bytes for {name}")
