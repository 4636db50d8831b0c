"""pool_cases.py CASE [START-METHOD]: pools that lose a worker. The cases named hang_* never end."""

import contextlib
import multiprocessing.pool
import os
import signal
import sys
import threading
import time

SECONDS = 8


def die(number):
    os.kill(os.getpid(), number)


def lose_a_task(pool):
    with contextlib.suppress(multiprocessing.TimeoutError):
        pool.apply_async(die, [signal.SIGSEGV]).get(1)


def wait_for_a_pipe(_):
    reader, writer = os.pipe()
    threading.Timer(SECONDS, os.close, [writer]).start()
    os.read(reader, 1)


def slow_input():
    time.sleep(SECONDS)
    yield 1


def hang_map(pool):
    pool.map(die, [signal.SIGSEGV])


def hang_imap(pool):
    list(pool.imap_unordered(die, [signal.SIGKILL]))


def hang_join(pool):
    pool.apply_async(os._exit, [3])
    pool.close()
    pool.join()


def hang_exit(pool):
    pool.apply(sys.exit)


def blocked_task(pool):
    lose_a_task(pool)
    pool.apply(wait_for_a_pipe, [None])


def blocked_input(pool):
    lose_a_task(pool)
    list(pool.imap(abs, slow_input()))


def blocked_callback(pool):
    lose_a_task(pool)
    pool.apply_async(abs, [1], callback=wait_for_a_pipe).get()


def blocked_thread_pool(_):
    lock = threading.Lock()
    lock.acquire()
    threading.Timer(SECONDS, lock.release).start()
    multiprocessing.pool.ThreadPool(1).apply(lock.acquire)


def moved_on(pool):
    threading.Thread(target=pool.apply, args=[die, [signal.SIGSEGV]], daemon=True).start()
    done = threading.Event()
    threading.Timer(SECONDS, done.set).start()
    done.wait()


if __name__ == "__main__":
    with multiprocessing.get_context(*sys.argv[2:]).Pool(2) as workers:
        globals()[sys.argv[1]](workers)
