import os
import platform
import re
import shutil
import signal
import subprocess

import environments
import pytest
from harness import WORKLOADS, wait_until

SEVEN = "kernel void k(global int *out) { *out = 7; }"
WARNS = "kernel void k(global int *out) { *out == 1; *out = 7; }"


def test_eight_ranks_build_each_kernel_once(cluster, pocl):
    cold = cluster.together([[pocl.storm, rank] for rank in range(8)], env=pocl.env)
    assert pocl.compiles(*cold) == (8, 8)
    warm = cluster.run(pocl.storm, node="c", env=pocl.env)
    assert pocl.compiles(warm) == (0, 0)
    assert not [line for process in [*cold, warm] for line in process.warnings]
    assert not (cluster.home / ".cache/pocl").exists()


def test_children_of_one_launcher_share_compiles_but_no_directory(cluster, debian_pocl):
    # Each child names a directory of its own, as job scripts do.
    script = 'for i in 1 2 3; do POCL_CACHE_DIR=$PWD/rank$i "$0" "$1" & done; wait'
    done = cluster.run("sh", "-c", script, debian_pocl.program, SEVEN, env=debian_pocl.env)
    assert done.stdout.split() == ["7"] * 3
    assert debian_pocl.compiles(done) == (1, 1)
    assert not list(cluster.work.iterdir())


def waits(process):
    return [float(seconds) for seconds in re.findall(r"after a wait of ([\d.]+) s", process.stderr)]


@pytest.mark.parametrize("source", ["kernel void k() { nonsense; }", "void f(void); kernel void k() { f(); }"])
def test_a_failed_build_holds_no_peer_up(cluster, pocl, source):
    failed = cluster.start(pocl.program, source, "stay", env=pocl.env)
    wait_until(lambda: failed.stdout or failed.popen.poll() is not None)
    peer = cluster.run("-v", pocl.program, source, node="b", env=pocl.env, status=None)
    assert sum(waits(peer)) < 115  # after an unseen failure, the wait runs to its limit of 120 s
    assert peer.stdout.split()[:1] == failed.stdout.split()[:1] != ["0"]


def test_ranks_that_all_fail_are_refused_while_they_live(cluster, pocl):
    ranks = [cluster.start(pocl.storm, "broken", node=node, env=pocl.env) for node in "aab"]
    wait_until(lambda: all(rank.stdout == "build refused\n" for rank in ranks))
    assert [rank.popen.poll() for rank in ranks] == [None] * 3
    assert not cluster.entry_files()


def test_damaged_entries_heal(cluster, pocl):
    cluster.run(pocl.program, SEVEN, env=pocl.env)
    for node, keep in (("b", 0.5), ("c", 0)):
        for path in cluster.entry_files():
            path.chmod(0o600)
            os.truncate(path, int(path.stat().st_size * keep))
        healing = cluster.run(pocl.program, SEVEN, node=node, env=pocl.env)
        assert (healing.stdout, pocl.compiles(healing)) == ("7\n", (1, 1))
    healed = cluster.run(pocl.program, SEVEN, node="d", env=pocl.env)
    assert (healed.stdout, pocl.compiles(healed)) == ("7\n", (0, 0))


def test_a_hit_keeps_the_build_log(cluster, pocl):
    cold, warm = (cluster.run(pocl.program, WARNS, node=node, env=pocl.env) for node in "ab")
    assert "warning" in cold.stdout
    assert (warm.stdout, pocl.compiles(warm)) == (cold.stdout, (0, 0))


def test_a_program_binary_is_not_taken_for_a_compile(cluster, pocl):
    cluster.run_plain(pocl.program, SEVEN, "save", "binary", env=pocl.env)
    assert cluster.run(pocl.program, "-", "load", "binary", env=pocl.env).stdout == "7\n"
    assert not cluster.entry_files()


def test_a_setting_that_pocl_leaves_out_of_its_hash_is_in_the_key(cluster, debian_pocl):
    def compiles(**variables):
        return debian_pocl.compiles(cluster.run(debian_pocl.program, SEVEN, env={**debian_pocl.env, **variables}))

    assert compiles() == (1, 1)
    assert compiles(POCL_MAX_PTHREAD_COUNT=1) == (0, 0)
    assert compiles(POCL_FULL_REPLICATION_THRESHOLD=1) == (1, 1)


def test_nocache_and_leaving_pocl_alone(cluster, debian_pocl):
    for _ in range(2):
        done = cluster.run("--mode=nocache", debian_pocl.program, SEVEN, env=debian_pocl.env)
        assert debian_pocl.compiles(done) == (1, 1)
    assert not (cluster.home / ".cache/pocl").exists()
    cluster.run("--runtimes=-pocl", debian_pocl.program, SEVEN)
    assert list(cluster.home.glob(".cache/pocl/**/program.bc"))
    assert not cluster.entry_files()


def test_without_a_compiler_pocl_is_only_isolated(cluster, debian_pocl):
    tools = cluster.root / "tools"
    tools.mkdir()
    (tools / "ld").symlink_to(shutil.which("ld"))
    done = cluster.run(debian_pocl.program, SEVEN, env={"PATH": tools, "CC": None})
    assert done.stdout == "7\n"
    assert len(done.warnings) == 1
    assert "C compiler" in done.warnings[0]
    assert not (cluster.home / ".cache/pocl").exists()


def test_the_shim_is_preloaded_only_where_pocl_is_found(cluster, debian_pocl):
    def preloads(*flags, **variables):
        libraries = cluster.run(*flags, "sh", "-c", "echo $LD_PRELOAD", env=variables).stdout.strip().split(":")
        return [library for library in libraries if "libjitonce-shim" in library]

    assert preloads()
    assert not preloads(OCL_ICD_VENDORS=cluster.work)
    assert preloads("--runtimes=+pocl", OCL_ICD_VENDORS=cluster.work)
    assert preloads(cluster.binary, "run") == preloads()


def test_other_preloads_and_asan_still_work(cluster, debian_pocl):
    (cluster.work / "deny.c").write_text("int access(const char *path, int mode) { return 42; }")
    (cluster.work / "main.c").write_text('#include <unistd.h>\nint main(void) { return access("/", F_OK); }')
    for flags in ("-shared -fPIC deny.c -o deny.so", "main.c -o plain", "-fsanitize=address main.c -o asan"):
        subprocess.run(["gcc", *flags.split()], cwd=cluster.work, check=True)
    cluster.run("./plain", env={"LD_PRELOAD": cluster.work / "deny.so"}, status=42)
    cluster.run("sh", "-c", 'LD_PRELOAD="$LD_PRELOAD:./deny.so" ./plain', status=42)
    # Without address randomisation, since some kernels use more of it than ASan can bear.
    cluster.run("sh", "-c", "ASAN_OPTIONS=detect_leaks=0 setarch -R ./asan")


def test_a_shim_built_here_loads_on_glibc_2_17(cluster, debian_pocl):
    if platform.machine() != "x86_64":
        pytest.skip("the old glibc is for x86-64")
    (root,) = environments.prefix("glibc-2.17").glob("*/sysroot")
    old = f"{root}/lib64/ld-2.17.so --library-path {root}/lib64 {root}/usr/bin/getconf GNU_LIBC_VERSION"
    done = cluster.run("sh", "-c", f'echo "$LD_PRELOAD"; LD_BIND_NOW=1 {old}')
    assert done.stdout.endswith("libjitonce-shim.so\nglibc 2.17\n")
    assert not done.stderr


def test_directories_stay_while_in_use_and_go_after_a_kill(cluster, debian_pocl):
    def programs():
        return list(cluster.local("a").glob("*/private/*/pocl/*/*/*/program.bc"))

    job = cluster.start(debian_pocl.program, SEVEN, "stay")
    wait_until(lambda: job.stdout)
    os.killpg(job.pid, signal.SIGSTOP)
    for agent in cluster.agents():
        os.kill(agent, signal.SIGKILL)

    def run_another_job():
        cluster.run("true")
        wait_until(lambda: not cluster.agents())

    run_another_job()
    assert programs()
    job.kill()
    run_another_job()
    assert not programs()


def test_builds_go_on_after_a_cleaner_empties_scratch(cluster, pocl):
    subprocess.run(["cc", WORKLOADS / "opencl/interrupted.c", "-o", "job", "-lOpenCL"], cwd=cluster.work, check=True)
    wipe = 'for scratch in "$JITONCE_LOCAL"/*; do mv "$scratch" wiped; rm -r wiped; done'
    cold, warm = (cluster.run("./job", wipe, env=pocl.env, node=node) for node in "ab")
    assert (cold.stdout, warm.stdout, cold.warnings, warm.warnings) == ("0 1 ", "0 1 ", [], [])
    assert (pocl.compiles(cold), pocl.compiles(warm)) == ((2, 2), (0, 0))
