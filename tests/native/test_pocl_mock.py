"""What no PoCL here can be made to do, replayed with the same calls: PTX, slow kernels and silent failures."""

import os
import signal
import subprocess
import sys

from harness import wait_until

PRELUDE = """
import ctypes, os, threading, time
getenv = ctypes.CDLL(None).getenv
getenv.restype = ctypes.c_char_p
program = getenv(b"POCL_CACHE_DIR").decode() + "/AB/" + "C" * 37
os.makedirs(program + "/k/1-1-1")
open(program + "/program.bc", "w").close()

def build(name, meanwhile=lambda: None):
    path = f"{program}/{name}"
    if not os.access(path, os.F_OK):
        with open(path + "_aB3dEf.temp", "w") as file:
            print("compiling", flush=True)
            file.write("half, ")
            file.flush()
            meanwhile()
            file.write("whole")
        os.rename(file.name, path)
    print(open(path).read(), flush=True)

def spin_until(name):
    while not os.path.exists(name):
        pass
"""


def start(cluster, script, node):
    return cluster.start("--runtimes=+pocl", sys.executable, "-c", PRELUDE + script, node=node)


def test_ptx_is_shared_once_it_is_whole(cluster):
    leader = start(cluster, 'build("program.bc.noOfs.ptx", lambda: spin_until("go"))', "a")
    wait_until(lambda: leader.stdout)
    follower = start(cluster, 'print("asking", flush=True); build("program.bc.noOfs.ptx")', "b")
    wait_until(lambda: follower.stdout)
    assert not cluster.entry_files()
    (cluster.work / "go").touch()
    assert follower.wait().stdout == "asking\nhalf, whole\n"


def test_a_worker_that_fails_silently_releases_peers_while_its_process_spins(cluster):
    script = 'threading.Thread(target=build, args=("k/1-1-1/k.so", threading.Event().wait)).start(); spin_until("")'
    failed = start(cluster, script, "a")
    wait_until(lambda: failed.stdout)
    assert start(cluster, 'build("k/1-1-1/k.so")', "b").wait(timeout=60).stdout == "compiling\nhalf, whole\n"


def test_a_compile_that_only_seemed_to_fail_is_stored(cluster):
    start(cluster, 'build("k/1-1-1/k.so", lambda: time.sleep(2))', "a").wait()
    assert start(cluster, 'build("k/1-1-1/k.so")', "b").wait().stdout == "half, whole\n"


def test_a_fork_does_not_keep_its_dead_parents_lease(cluster):
    script = 'build("k/1-1-1/k.so", lambda: os._exit(0) if os.fork() else (time.sleep(90), os._exit(0)))'
    parent = start(cluster, script, "a").wait()
    try:
        assert start(cluster, 'build("k/1-1-1/k.so")', "a").wait(timeout=60).stdout == "compiling\nhalf, whole\n"
    finally:
        os.killpg(parent.pid, signal.SIGKILL)


def test_bisect_finds_a_guilty_kernel(cluster):
    start(cluster, 'build("k/1-1-1/k.so")', "a").wait()
    fails_on_a_hit = PRELUDE + 'raise SystemExit(os.access(program + "/k/1-1-1/k.so", os.F_OK))'
    done = cluster.jitonce("bisect", sys.executable, "-c", fails_on_a_hit, env={"JITONCE_RUNTIMES": "+pocl"})
    assert "k/1-1-1/k.so" in done.stdout


def test_only_pocls_own_files_are_spared_the_disk(cluster):
    (cluster.work / "deny.c").write_text("int fdatasync(int descriptor) { return 42; }")
    subprocess.run(["gcc", "-shared", "-fPIC", "deny.c", "-o", "deny.so"], cwd=cluster.work, check=True)
    script = """
for path in (program + "/program.bc", "deny.c"):
    print(ctypes.CDLL(None).fdatasync(os.open(path, os.O_RDONLY)))
"""
    chained = ["sh", "-c", 'LD_PRELOAD="$LD_PRELOAD:./deny.so" exec "$@"', "-"]
    assert cluster.run("--runtimes=+pocl", *chained, sys.executable, "-c", PRELUDE + script).stdout == "0\n42\n"
