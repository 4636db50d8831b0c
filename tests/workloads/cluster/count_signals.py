"""Counts each SIGUSR1, and prints the count a second after the first."""

import os
import signal

signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
os.write(1, b"ready\n")
signal.sigwait([signal.SIGUSR1])
count = 1
while signal.sigtimedwait([signal.SIGUSR1], 1):
    count += 1
os.write(1, f"got {count}\n".encode())
