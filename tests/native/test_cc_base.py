"""Equal builds in different private or temporary directories hit, unless the directory's path matters."""

import ctypes
import shutil

import pytest
from native.compiler import SHARED

KERNEL = "#include <n.h>\nint k(void) { return N; }\n"


@pytest.fixture(params=["temporary", "named"])
def build(request, cc, cluster):
    """Builds k.c in a directory. Returns what its k() returns, and how many compiles that took."""

    def build(name, text, *flags, number=1, returns=ctypes.c_int, **options):
        directory = cc.write(f"{name}/k.c", text.replace("@", str(cluster.work / "a"))).parent
        cc.write(f"{name}/include/n.h", f"#define N {number}\n")
        words = [flag.replace("@", str(directory)) for flag in ["-g", "-I@/include", *flags, "@/k.c"]]
        if request.param == "named":
            cc.flags = ["--base-dir", directory]
        env = {"TMPDIR": cluster.work, **options.pop("env", {})}
        return cc.call(*words, cwd=directory, env=env, returns=returns, **options)

    build.is_named = request.param == "named"
    return build


def test_debug_builds_hit_and_follow_their_own_headers(build):
    results = [build(name, KERNEL, number=number) for name, number in zip("abcd", (1, 1, 2, 2))]
    assert results == [(1, 1), (1, 0), (2, 1), (2, 0)]


def test_file_is_changed_only_in_a_named_directory(build, cluster):
    results = [build(name, "const char *k(void) { return __FILE__; }", returns=ctypes.c_char_p) for name in "ab"]
    plain = [(bytes(cluster.work / name / "k.c"), 1) for name in "ab"]
    results = [(path.removeprefix(b"./"), compiles) for path, compiles in results]  # GCC has it, and Clang does not
    assert results == ([(b"k.c", 1), (b"k.c", 0)] if build.is_named else plain)


def test_a_path_in_a_macro_counts_if_the_code_uses_it(build, cluster):
    for name, compiles in (("a", 1), ("bb", 0)):
        assert build(name, KERNEL, '-DP="@"') == (1, compiles)
        size = len(str(cluster.work / name)) + 1
        assert build(name, "int k(void) { return sizeof P; }", '-DP="@"') == (size, 1)


@pytest.mark.parametrize("how", ["include", "variable", "wrapper", "parent", "neighbour"])
def test_a_header_that_does_not_move_with_the_directory(build, cc, cluster, how):
    """The second build reads the first one's header. Its own has the contents that the entry knows, to mislead."""
    header = {"include": "@/fixed.h", "parent": "a/fixed.h", "neighbour": "neighbour.h"}.get(how, "fixed.h")
    text = f"#include <{header}>\nint k(void) {{ return F; }}"
    cc.write("neighbour.h", '#include "a/fixed.h"\n')
    env = {"CPATH": cluster.work / "a"} if how == "variable" else {}
    if how == "wrapper":
        cc.become(f"{cc.real} -I{cluster.work}/a")
    cc.write("b/fixed.h", "#define F 1\n")
    for name, value in (("a", 1), ("b", 2)):
        cc.write("a/fixed.h", f"#define F {value}\n")
        assert build(name, text, f"-I{cluster.work}", env=env) == (value, 1)


@pytest.mark.parametrize("build", ["temporary"], indirect=True)
@pytest.mark.parametrize("how", ["script", "script and -l", "wrapper"])
def test_a_library_that_does_not_move_with_the_directory(build, cc, cluster, how):
    """The second build links the first one's archive. It has a copy of the old one, to mislead."""
    cc.write("outside/libscript.so", f"INPUT({cluster.work}/a/libf.a)\n")
    flags = ["-I@", "-Wl,--whole-archive", f"-L{cluster.work}/outside", "-lscript", "-Wl,--no-whole-archive", "-L@"]
    if how == "script and -l":
        flags.append("-lf")
    elif how == "wrapper":
        cc.become(f"{cc.real} -L{cluster.work}/a")
        flags = ["-I@", "-Wl,--whole-archive", "-lf", "-Wl,--no-whole-archive"]
    for name, value in (("a", 1), ("b", 2)):
        if name == "b":
            shutil.copytree(cluster.work / "a", cluster.work / "b")
        cc.write("a/f.c", f"int f(void) {{ return {value}; }}")
        cluster.run_plain("sh", "-c", "cd a && gcc -fPIC -c f.c && ar rcs libf.a f.o")
        assert build(name, "int f(void); int k(void) { return f(); }", *flags) == (value, 1)
    if how == "script":  # and one that does move still hits
        flags = ["-Wl,--whole-archive", "-L@", "-lf", "-Wl,--no-whole-archive"]
        shutil.copy(cluster.work / "a/libf.a", cluster.work / "b")
        assert [build(name, "int f(void); int k(void) { return f(); }", *flags) for name in "ab"] == [(2, 1), (2, 0)]


def test_messages_and_dependency_files_name_the_directory_of_the_hit(cluster, gcc):
    for name, compiles in (("a", 1), ("b", 0)):
        source = gcc.write(f"{name}/k.c", KERNEL)
        include = gcc.write(f"{name}/include/n.h", "#warning look\n#define N 1\n").parent
        words = ["-g", f"-I{include}", "-MD", "-MT", f"objects{source}.o", "-MF", "k.d", "-c", source, "-o", "k.o"]
        plain = cluster.run_plain("gcc", *words).stderr, (cluster.work / "k.d").read_text().replace("\\\n", "").split()
        ours = gcc.run(*words, env={"TMPDIR": cluster.work}).stderr
        assert (ours, (cluster.work / "k.d").read_text().replace("\\\n", "").split()) == plain
        assert gcc.take_count() == compiles


def test_a_compiler_that_cannot_map_paths_still_compiles(cluster, gcc):
    gcc.write("old.sh", 'case "$*" in *-prefix-map*) echo "unknown: $*" >&2; exit 1;; esac\nexec gcc "$@"')
    gcc.become("sh old.sh")
    gcc.flags = ["--base-dir", cluster.work / "a"]
    source = gcc.write("a/k.c", "int k(void) { return 1; }")
    assert gcc.run(*SHARED, source, "-o", "k.so").stderr == ""
    assert ctypes.CDLL(cluster.work / "k.so").k() == 1


def test_explain_names_the_header_or_the_flag(cluster, gcc):
    gcc.write("k.c", KERNEL)
    gcc.write("first/other.h", "")
    for header, flag, why in (
        ("last/n.h", "-O1", "first compile"),
        ("last/n.h", "-O1", "`last/n.h` changed"),
        ("first/n.h", "-O1", "`first/n.h` is new"),
        ("first/n.h", "-O3", "its flags gained `-O3` and lost `-O1`"),
    ):
        gcc.write(header, f"#define N {len(why)}\n")
        cluster.run(cluster.binary, "cc", gcc.path, "-Ifirst", "-Ilast", flag, "-c", "k.c")
        assert why in cluster.jitonce("explain").stdout
