"""Signal handlers, finalisers and greenlets enter the hooks at moments that the hooks do not choose."""

import sys

import environments
import pytest
from harness import WORKLOADS

CHECKPOINT = WORKLOADS / "injection" / "checkpoint.py"


@pytest.mark.parametrize("peer", ["peer-finishes", "peer-dies"])
def test_a_signal_handler_that_calls_a_kernel_during_a_wait_swaps_nothing(cluster, numba_python, peer):
    _, rank = cluster.together([[numba_python, CHECKPOINT, peer], [numba_python, CHECKPOINT, "rank"]], nodes="a")
    later = cluster.run(numba_python, CHECKPOINT, "later", node="b")
    assert (rank.stdout, later.stdout, rank.warnings) == ("3.0 2000.0\n", "3.0 2000.0\n", [])
    cluster.jitonce("verify")


# A real timer fires all the time, and its handler raises once the stack holds a function of the given name.
ALARM = """
import signal, sys
from numba import njit

class Deadline(Exception):
    pass

def on_alarm(signum, frame):
    del signum
    while frame:
        if frame.f_code.co_name == sys.argv[1]:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, signal.SIG_IGN) if sys.argv[2:] else None
            raise Deadline
        frame = frame.f_back

def on_alarm_once(signum, frame):
    on_alarm(signum, frame)

kernel = njit(cache=True)(lambda x: x + 1.0)
njit(cache=True)(lambda x: x)(1)
signal.signal(signal.SIGALRM, on_alarm_once if sys.argv[2:] else on_alarm)
signal.setitimer(signal.ITIMER_REAL, 0.0001, 0.0001)
try:
    kernel(1.0)
except Deadline:
    print("caught", end=" ")
signal.setitimer(signal.ITIMER_REAL, 0)
print(kernel(1.0))
"""


def test_a_time_out_from_a_signal_handler_reaches_the_program_and_revokes_nothing(cluster, numba_python):
    assert cluster.run(numba_python, "-c", ALARM, "nowhere").stdout == "2.0\n"
    entries = cluster.entry_files()
    # While the entry is looked up, and while it is linked; the second handler unregisters itself before it raises.
    for arguments in (["_load_overload"], ["load", "unregister"]):
        process = cluster.run(numba_python, "-c", ALARM, *arguments)
        assert (process.stdout, process.warnings) == ("caught 2.0\n", [])
    assert cluster.entry_files() == entries
    assert [event for event in cluster.events() if event["kind"] == "set-aside"] == []


def test_a_greenlet_does_not_wait_for_another_of_its_own_thread(cluster):
    program = """if True:
        from gevent import monkey; monkey.patch_all()
        import gevent, subprocess
        from _jitonce import client
        def build(name):
            return subprocess.check_output(["sh", "-c", f"sleep 0.2; printf {name}"])  # this yields to the others
        def kernel(name):
            return client.once(client.Key("t", name, {"k": name}), load=bytes, build=lambda: build(name), dump=bytes)
        print(*[job.get().decode() for job in [gevent.spawn(kernel, name) for name in "abab"]])
    """
    for node in "ab":  # a wait for itself would run out, and warn
        process = cluster.run("--max-wait=20s", environments.python("gevent"), "-c", program, node=node)
        assert (process.stdout, process.stderr) == ("a b a b\n", "")
    assert len(cluster.entry_files()) == 2


def test_a_finaliser_may_ask_for_a_kernel_in_the_middle_of_a_request(cluster):
    program = """if True:
        import gc, itertools
        from _jitonce import client
        def kernel(name):
            key = client.Key("t", name, {"k": name})
            assert client.once(key, load=bytes, build=name.encode, dump=bytes) == name.encode()
        class Garbage:
            def __init__(self):
                self.cycle = self
            def __del__(self):
                if (number := next(finalised)) < 300:
                    kernel(str(number % 7))
                    Garbage()
        finalised = itertools.count()
        Garbage()
        for threshold in range(1, 40):
            gc.set_threshold(threshold, 1, 1)
            kernel(str(threshold % 11))
        print(next(finalised) > 20)
    """
    for node in "ab":
        process = cluster.run("--max-wait=20s", sys.executable, "-c", program, node=node)
        assert (process.stdout, process.stderr) == ("True\n", "")


def test_a_reply_for_another_key_is_never_loaded(cluster):
    program = """if True:
        from _jitonce import barrier, client
        from _jitonce.client import wire
        def shared(call, name):
            return client.once(client.Key("t", name, {"k": name}), load=bytes, build=lambda: call(name), dump=bytes)
        kernel = barrier.guard("t", str.encode, shared)
        request, replies = wire.Connection.request, []
        def repeat_the_first_hit(*arguments):
            replies.append(request(*arguments))
            return next((reply for reply in replies if reply.verb == "hit"), replies[-1])
        kernel("a")
        wire.Connection.request = repeat_the_first_hit
        print(kernel("a"), kernel("b"))
    """
    process = cluster.run(sys.executable, "-c", program)
    assert process.stdout == "b'a' b'b'\n"
    assert ["another key" in line for line in process.warnings] == [True]
