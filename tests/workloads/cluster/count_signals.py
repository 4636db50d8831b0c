"""count_signals.py NUMBER: adds its pid to the file "signals" each time that signal comes, until a second passes."""

import os
import signal
import sys

wanted = [int(sys.argv[1])]
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
os.write(1, b"ready\n")
arrived = signal.sigwait(wanted)
while arrived:
    with open("signals", "a") as log:
        print(os.getpid(), file=log)
    arrived = signal.sigtimedwait(wanted, 1)
