import ctypes
import os
import platform
import shutil
import subprocess
import time

import environments
import pytest
from harness import wait_until
from native.compiler import SHARED, Compiler

KERNEL = '#include <stdio.h>\n#include "n.h"\nint k(void) { return N; }\n'


def test_eight_at_once_compile_once(cluster, cc):
    cc.write("k.c", KERNEL)
    cc.write("n.h", "#define N 1\n")
    started = [cc.start(*SHARED, "k.c", "-o", f"rank{n}.so", node="ab"[n % 2]) for n in range(8)]
    assert [process.wait().stderr + process.stdout for process in started] == [""] * 8
    assert cc.take_count() == 1
    assert [ctypes.CDLL(cluster.work / f"rank{n}.so").k() for n in range(8)] == [1] * 8


def test_a_header_a_flag_or_the_compiler_compiles_again(gcc):
    gcc.write("k.c", KERNEL)
    for value, compiles in ((1, 1), (2, 1), (3, 1), (1, 0), (2, 0)):
        gcc.write("n.h", f"#define N {value}\n")
        assert gcc.call("k.c") == (value, compiles)
    assert gcc.call("k.c", "-O1") == (2, 1)
    gcc.become("gcc")
    assert gcc.call("k.c") == (2, 0)
    gcc.become("g\\cc")
    assert gcc.call("k.c") == (2, 1)


def test_a_new_header_that_shadows_an_old_one_is_seen(cc):
    flags = ["-Imissing", "-Ifirst", "-Ilast", "src/k.c"]
    cc.write("src/k.c", '#include "deep/n.h"\nint k(void) { return N; }\n')
    cc.write("first/other.h", "")
    for value, directory in enumerate(["last", "first", "missing", "src"]):
        cc.write(f"{directory}/deep/n.h", f"#define N {value}\n")
        assert [cc.call(*flags), cc.call(*flags)] == [(value, 1), (value, 0)]


def test_temporary_names_stay_out_of_the_key(cc):
    for name, value, compiles in (("a/x1.c", 1, 1), ("b/y2.c", 1, 0), ("c/z3.c", 2, 1)):
        source = cc.write(name, "#include <assert.h>\n" + KERNEL)
        source.with_name("n.h").write_text(f"#define N {value}\n")
        assert cc.call(source) == (value, compiles)


def test_a_source_that_knows_its_name_keeps_it(cc):
    for name, compiles in (("a.c", 1), ("b.c", 1), ("a.c", 0)):
        cc.write(name, "const char *k(void) { return __FILE__; }")
        assert cc.call(name, returns=ctypes.c_char_p) == (name.encode(), compiles)


@pytest.mark.parametrize("body", ["const char *t = __TIME__;", "#ident __DATE__"])
def test_sources_that_use_the_clock_are_never_stored(cluster, cc, body):
    cc.write("k.c", body + "\nint k(void) { return 1; }")
    assert cc.call("k.c") == (1, 1)
    assert not cluster.entry_files()


def test_nobody_waits_for_a_compile_that_is_never_stored(cluster, gcc):
    gcc.write("k.c", "const char *t = __TIME__;")
    gcc.become("sh stall.sh")
    gcc.write("stall.sh", '[ "$STALL" ] && touch stalled && sleep 600\nexec gcc "$@"')
    gcc.run("-c", "k.c")
    gcc.start("-c", "k.c", env={"STALL": 1})
    wait_until((cluster.work / "stalled").exists)
    assert gcc.run("-c", "k.c", node="b", env={"JITONCE_MAX_WAIT": "20s"}).stderr == ""


def test_source_on_stdin(cc):
    for value, compiles in ((1, 1), (1, 0), (2, 1)):
        with cc.write("input", f"int k(void) {{ return {value}; }}").open() as stdin:
            assert cc.call("-x", "c", "-", stdin=stdin) == (value, compiles)


def test_libraries_are_in_the_key(cluster, cc):
    cc.write("k.c", "int n(void);\nint k(void) { return n(); }")
    for value, directory in enumerate(["last", "last", "first"]):
        cc.write(f"{directory}/n.c", f"int n(void) {{ return {value}; }}")
        subprocess.run("gcc -fPIC -c n.c && ar rc libn.a n.o", shell=True, cwd=cluster.work / directory, check=True)
        for compiles in (1, 0):
            assert cc.call("k.c", "-Lfirst", "-Llast", "-ln", "-lm") == (value, compiles)


def test_objects_dependency_files_and_linking_them(cluster, gcc):
    gcc.write("k.c", KERNEL)
    for value, name, compiles in ((1, "a b.o", 1), (1, "c.o", 0), (2, "c.o", 1)):
        gcc.write("n.h", f"#define N {value}\n")
        arguments = ["-fPIC", "-MMD", "-MF", "k.d", "-c", "k.c", "-o", name]
        written = []
        for run in (lambda *words: cluster.run_plain("gcc", *words), gcc.run):
            run(*arguments)
            for path in (cluster.work / "k.d", cluster.work / name):
                written.append((path.read_bytes(), path.stat().st_mode))
            (cluster.work / "k.d").unlink()
        assert written[:2] == written[2:]
        assert gcc.take_count() == compiles
        assert gcc.call(name) == (value, compiles)


def test_cpp_with_a_precompiled_header_and_openmp(cluster):
    cxx = Compiler(cluster, "g++")
    cxx.write("k.cpp", 'extern "C" int k() { return N + omp_in_parallel(); }')
    for value, compiles in ((1, 1), (2, 1), (1, 0)):
        cxx.write("all.h", f"#include <omp.h>\n#include <cstddef>\nconstexpr int N = {value};")
        cxx.run(*SHARED[:3], "-fopenmp", "-x", "c++-header", "all.h", "-o", "all.h.gch")
        assert cxx.take_count() == compiles
        assert cxx.call("-fopenmp", "-Winvalid-pch", "-Werror", "-include", "all.h", "k.cpp") == (value, compiles)


def test_warnings_are_replayed_and_failures_are_not_stored(cluster, gcc):
    for name, compiles in (("a.c", 1), ("b.c", 0)):
        gcc.write(name, "int k(void) { int idle; return 1; }\n")
        plain = cluster.run_plain("gcc", "-Wall", "-c", name).stderr
        assert "idle" in plain
        assert (gcc.run("-Wall", "-c", name).stderr, gcc.take_count()) == (plain, compiles)
    gcc.write("bad.c", "nonsense")
    plain = cluster.run_plain("gcc", "-c", "bad.c", status=1).stderr
    for _ in range(2):
        assert (gcc.run("-c", "bad.c", status=1).stderr, gcc.take_count()) == (plain, 1)
    assert not (cluster.work / "bad.o").exists()


def test_what_is_not_understood_passes_through(cluster, gcc):
    gcc.write("k.c", "int k(void) { return 1; }")
    assert "gcc" in gcc.run("--version").stdout
    gcc.run("-c", "k.c", "-save-temps")
    gcc.run("-c", "k.c", "-o", os.devnull)
    gcc.run("-c", "k.c", env={"JITONCE_MODE": "nocache"})
    gcc.run("-c", "absent.c", status=1)
    assert (cluster.work / "k.s").exists()
    assert not cluster.entry_files()
    assert "no-such-cc" in cluster.jitonce("cc", "no-such-cc", "-c", "k.c", status=127).stderr


def test_native_means_the_cpu_that_the_compiler_sees(gcc):
    environments.debian("qemu")
    if platform.machine() != "x86_64":
        pytest.skip("the emulated CPUs are x86-64")
    gcc.become(f"qemu-x86_64 {shutil.which('gcc')}")
    gcc.write("k.c", "#ifdef __SSE4_2__\nint k() { return 1; }\n#else\nint k() { return 0; }\n#endif")
    for cpu, value, compiles in (("Nehalem", 1, 1), ("Penryn", 0, 1), ("Nehalem", 1, 0), ("Penryn", 0, 0)):
        assert gcc.call("k.c", env={"QEMU_CPU": cpu}) == (value, compiles)


def test_flags_that_a_wrapper_adds_are_seen_from_any_directory(cluster, cc):
    cc.become(f"{cc.real} -DN=$NUMBER")
    source = cc.write("k.c", "int k(void) { return N; }")
    for value, compiles, directory in ((1, 1, "a b"), (2, 1, "a b"), (1, 0, "c")):
        (cluster.work / directory).mkdir(exist_ok=True)
        options = {"env": {"NUMBER": value}, "cwd": cluster.work / directory}
        cc.run("-fPIC", "-shared", source, "-o", f"{value}.so", **options)
        assert (ctypes.CDLL(options["cwd"] / f"{value}.so").k(), cc.take_count()) == (value, compiles)


def test_a_hit_only_asks_the_compiler_about_its_flags(cluster, gcc):
    gcc.write("k.c", "int k(void) { return 1; }")
    gcc.path.write_text(f'#!/bin/sh\ncase "$*" in *-###*) ;; *) echo >>{cluster.root}/calls;; esac\nexec gcc "$@"\n')
    assert gcc.call("k.c")[1] > 0
    assert gcc.call("k.c", node="b") == (1, 0)


def test_a_waiter_takes_over_from_a_killed_compile_and_its_directory_goes(cluster, gcc):
    gcc.write("k.c", "int k(void) { return 1; }")
    gcc.become("sh stall.sh")
    gcc.write("stall.sh", '[ "$STALL" ] && touch stalled && sleep 600\nexec gcc "$@"')
    leader = gcc.start("-c", "k.c", env={"STALL": 1})
    wait_until((cluster.work / "stalled").exists)
    follower = gcc.start("-c", "k.c")
    leader.kill()
    assert follower.wait().stderr == ""
    assert (cluster.work / "k.o").exists()

    def is_swept_by_a_later_compile():
        gcc.run("-c", "k.c", f"-DAT={time.time()}")
        return not list(cluster.local("a").glob("*/private/*"))

    wait_until(is_swept_by_a_later_compile)
