"""Whatever changes a compile, however the source spells it, also changes what `jitonce cc` gives."""

import subprocess
import sysconfig

import pytest
from native.compiler import Compiler

BRANCHES = "\nint k(void) { return 2; }\n#else\nint k(void) { return 1; }\n#endif\n"

# Each is the start of a source, up to the condition that is true once opt.h exists, and the flags that it needs.
HEADER_TESTS = {
    "in an object-like macro": ("#define HAS __has_include(<opt.h>)\n#if HAS",),
    "through a wrapper": ('#define H "opt.h"\n#define HAS(x) __has_include(x)\n#if HAS(H)',),
    "through an alias": ("#define HAS __has_include\n#define H <opt.h>\n#if HAS(H)",),
    "with a parameter in its name": ("#define HAS(x) __has_include(<x.h>)\n#if HAS(opt)",),
    "with a macro in its name": ("#define name opt\n#define HAS __has_include(<name.h>)\n#if HAS",),
    "from the command line": ("#if HAS", "-I.", "-DHAS=__has_include(<opt.h>)"),
    "in another directory's macro": ('#include "elsewhere/has.h"\n#if HAS', "-nostdinc"),
    "pasted": ("#define CAT(a, b) a##b\n#if CAT(__has_, include)(<opt.h>)",),
    "in a pasted macro": ("#define CAT(a, b) a%:%:b\n#define HAS1 __has_include(<opt.h>)\n#if CAT(HAS, 1)",),
    "in a macro outside ASCII": ("#define hàs __has_include(<opt.h>)\n#if hàs",),
    "next": ("#if __has_include_next(<opt.h>)",),
    "after a comment": ('/* a\n b */ # /* c\n */ if /* d\n */ __has_include("opt.h")',),
    "spliced": ('#i\\\r\nf __has_\\ \ninclude("op\\\nt.h")',),
    "after a carriage return": ('int a;\r#if __has_include("opt.h")',),
    "after a byte-order mark": ('\ufeff#if __has_include("opt.h")',),
    "after a digraph": ('%:if __has_include("opt.h")',),
    "after a trigraph": ('??=if __has_??/\ninclude("opt.h")', "-std=c99"),
}

# Each makes the assembler read the first byte of d from a file.
ASSEMBLY = {
    "in capitals": r'".INCBIN \"blob\""',
    "before a tab": r'".include\t\"blob.s\""',
    "in pieces": '".inc"\n#define UNUSED "x"\n' + r'"bin \"blob\""',
    "pasted": r'STRING(.CAT(inc, bin)) " \"blob\""',
    "escaped": r'"\056inc\x62in \"blob\""',
    "raw": 'R"x(\n# 1\n.in)x" R"(cbin "blob")"',
    "in the assembler's macro": r'".irp x,inc\n.\\x\\()bin \"blob\"\n.endr"',
}


@pytest.mark.parametrize("case", HEADER_TESTS)
def test_a_header_that_is_only_tested_for(cc, case):
    start, *flags = HEADER_TESTS[case]
    cc.write("elsewhere/has.h", '#define HAS __has_include("opt.h")\n')
    cc.write("k.c", start + BRANCHES)
    arguments = ["-w", *(flags or ["-I."]), "k.c"]
    assert [cc.call(*arguments), cc.call(*arguments)] == [(1, 1), (1, 0)]
    cc.write("opt.h", "")
    assert cc.call(*arguments) == (2, 1)


@pytest.mark.parametrize("case", ASSEMBLY)
def test_a_file_that_the_assembler_reads(cc, case):
    cc.write(
        "k.cpp",
        "#define CAT(a, b) a##b\n#define QUOTE(x) #x\n#define STRING(x) QUOTE(x)\n"
        "int misleading = 1'000 + '\"' + L'\\'';\n"
        f'asm(".data\\nd:\\n" {ASSEMBLY[case]} "\\n.text");\n'
        'extern "C" { extern char d __attribute__((visibility("hidden"))); int k() { return d; } }',
    )
    for value in (1, 2):
        cc.write("blob", chr(value))
        cc.write("blob.s", f".byte {value}\n")
        assert cc.call("k.cpp") == (value, 1)


def test_a_file_that_is_read_only_when_an_object_is_linked(cluster, gcc):
    gcc.write("k.c", r'int k(void) { int n; asm(".include \"blob.s\""); return sizeof n; }')
    gcc.write("blob.s", "")
    subprocess.run(["gcc", "-flto", "-fPIC", "-c", "k.c"], cwd=cluster.work, check=True)
    assert gcc.call("k.o") == (4, 1)
    gcc.write("blob.s", '.error "changed"\n')
    assert "changed" in gcc.run("-O2", "-march=native", "-fPIC", "-shared", "k.o", "-o", "k.so", status=1).stderr


def test_a_directory_that_is_a_repeat_in_one_run_alone(cluster, cc):
    source = cc.write("k.c", "#include <n.h>\nint k(void) { return N; }")
    project = cc.write("project/other.h", "").parent
    library, other = cc.write("library/n.h", "#define N 1\n").parent, cc.write("other/n.h", "#define N 2\n").parent
    arguments = [f"-I{project}", "-I.", f"-I{library}", source]
    results = [cc.call(*arguments, cwd=directory) for directory in (project, other, project, other)]
    assert results == [(1, 1), (2, 1), (1, 0), (2, 0)]


def test_a_file_on_the_search_path_that_becomes_a_directory(cc):
    cc.write("k.c", "#include <n.h>\nint k(void) { return N; }")
    cc.write("last/n.h", "#define N 1\n")
    first = cc.write("first", "")
    assert cc.call("-Ifirst", "-Ilast", "k.c") == (1, 1)
    first.unlink()
    cc.write("first/n.h", "#define N 2\n")
    assert cc.call("-Ifirst", "-Ilast", "k.c") == (2, 1)


def test_a_warning_that_a_tested_header_decides(gcc):
    gcc.write("k.c", "#define HAS(x) __has_include(x)\n#if !HAS(<opt.h>)\n#warning missing\n#endif\n")
    header = gcc.write("opt.h", "")
    gcc.run("-Werror", "-I.", "-c", "k.c")
    header.unlink()
    assert "missing" in gcc.run("-Werror", "-I.", "-c", "k.c", status=1).stderr


def test_a_name_that_only_the_compiler_quotes(cluster, cc):
    text = "template <class T> auto of(T) { return __PRETTY_FUNCTION__; }\nauto k() { return of([] {}); }"
    for name in ("a.cpp", "b.cpp"):
        cc.write(name, text)
        cc.run("-O2", "-c", name, "-o", "k.o")
    assert b"a.cpp:" not in (cluster.work / "k.o").read_bytes()


@pytest.mark.parametrize(
    ("compiler", "headers"),
    [
        ("gcc", "Python.h sys/stat.h unistd.h omp.h"),
        ("g++", "algorithm memory string"),
        ("clang-15", "Python.h math.h"),
    ],
)
def test_common_headers_hit_without_the_preprocessor(cluster, compiler, headers):
    cc = Compiler(cluster, compiler)
    cc.write("k.c", "".join(f"#include <{name}>\n" for name in headers.split()))
    cc.path.write_text(
        f'#!/bin/sh\ncase "$*" in *-###*) ;; *) echo >>{cluster.root}/calls;; esac\nexec {compiler} "$@"\n'
    )
    for ran in (True, False):
        cc.run(f"-I{sysconfig.get_path('include')}", "-c", "k.c")
        assert bool(cc.take_count()) == ran
