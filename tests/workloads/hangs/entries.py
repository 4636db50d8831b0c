"""entries.py COUNT [FAULT]: a toy runtime, which compiles COUNT kernels through the hooks' client.

FAULT spoils what is stored for kernel 37 % COUNT: loading it then raises that signal, exits, stalls, or
gives a wrong result. The faults that start with "own-" are the program's, after everything is loaded.
"""

import os
import signal
import sys
import time
from pathlib import Path

from _jitonce import client

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell has its background jobs ignore it
count, fault = int(sys.argv[1]), "".join(sys.argv[2:])
with open(Path(os.environ["WORKDIR"]) / "runs", "a+") as runs:
    runs.write(".")
    run_number = runs.tell()


def load(entry):
    word = entry.decode()
    if word.startswith("SIG"):
        os.kill(os.getpid(), signal.Signals[word])
    if word == "exit":
        os._exit(1)
    if word == "stall":
        print("loading", flush=True)
        time.sleep(600)
    return -1 if word == "wrong" else int(word)


def kernel(index):
    def build():
        print("compiled", index)
        return index

    def dump(value):
        spoil = fault and not fault.startswith("own-") and index == 37 % count
        return (fault if spoil else str(value)).encode()

    return client.once(client.Key("toy", f"kernel_{index}", {"index": str(index)}), load=load, build=build, dump=dump)


if [kernel(index) for index in range(count)] != list(range(count)):
    sys.exit("wrong result")
if fault == "own-segfault" or (fault == "own-flake" and run_number % 2 == 0):
    os.kill(os.getpid(), signal.SIGSEGV)
