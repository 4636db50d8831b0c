"""checkpoint.py ROLE: a rank's signal handler calls a kernel, while the rank waits for a peer to compile another."""

import os
import signal
import sys
import threading
import time
from pathlib import Path

from numba import njit
from numba.core import event

role = sys.argv[1]


@njit(cache=True)
def step(x):
    return x + 1.0


@njit(cache=True)
def energy(x):
    return x * 1000.0


def wait_for(name):
    while not Path(name).exists():
        time.sleep(0.02)


class SlowCompile(event.Listener):
    def on_start(self, _):
        Path("compiling").touch()
        wait_for("signalled")
        time.sleep(0.5)
        if role == "peer-dies":
            os._exit(0)

    def on_end(self, _):
        pass


def checkpoint(*_):
    Path("signalled").touch()
    energies.append(energy(2.0))


def signal_when_waiting(main):
    """The peer cannot finish before the signal, so a main thread that stays in the hooks at one line is waiting."""
    seen = []
    while len(seen) < 10 or len(set(seen[-10:])) > 1 or "_jitonce" not in seen[-1][0]:
        frame = sys._current_frames()[main]
        seen.append((frame.f_code.co_filename, id(frame), frame.f_lasti))
        time.sleep(0.05)
    signal.pthread_kill(main, signal.SIGUSR1)


energies = []
if role.startswith("peer"):
    event.register("numba:compile", SlowCompile())
    step(2.0)
elif role == "rank":
    signal.signal(signal.SIGUSR1, checkpoint)
    njit(lambda: 0)()
    wait_for("compiling")
    threading.Thread(target=signal_when_waiting, args=[threading.get_ident()], daemon=True).start()
    print(step(2.0), *energies)
else:
    print(step(2.0), energy(2.0))
