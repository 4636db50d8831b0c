import subprocess

import pytest

LOAD = """if True:
    import ctypes, sys
    from torch.utils.cpp_extension import load
    options = dict(zip(sys.argv[1::2], sys.argv[2::2]))
    if "extra_ldflags" in options:
        options["extra_ldflags"] = options["extra_ldflags"].split()
    print(ctypes.CDLL(load("answer", ["answer.cpp"], is_python_module=False, **options)).kernel())
"""


@pytest.fixture
def load(cluster, torch_python):
    (cluster.work / "answer.h").write_text("#define ANSWER 42\n")
    (cluster.work / "answer.cpp").write_text('#include "answer.h"\nextern "C" int kernel() { return ANSWER; }\n')
    return [torch_python, "-c", LOAD]


def kill_in_mid_build(builder, compiles):
    compiles.wait_for_first(builder)
    builder.kill()
    compiles.release()
    compiles.take()


def test_the_run_after_a_killed_builder_succeeds(cluster, load, compiles):
    compiles.hold()
    kill_in_mid_build(cluster.start_plain(*load), compiles)
    [lock] = cluster.home.glob(".cache/torch_extensions/*/answer/lock")  # torch waits for it for ever

    named = ["build_directory", lock.parent]
    compiles.hold()
    kill_in_mid_build(cluster.start(*load, *named), compiles)

    assert cluster.run(*load, *named).stdout == "42\n"
    assert cluster.run(*load).stdout == "42\n"
    assert len(compiles.take()) == 1
    assert lock.exists()
    assert (lock.parent / "answer.so").exists()


def test_each_version_of_a_header_has_its_entry(cluster, load, compiles):
    for answer, builds in [(1, 1), (2, 1), (1, 0), (2, 0)]:
        (cluster.work / "answer.h").write_text(f"#define ANSWER {answer}\n")
        assert cluster.run(*load).stdout == f"{answer}\n"
        assert len(compiles.take()) == builds


def test_a_changed_archive_is_linked_anew(cluster, load):
    (cluster.work / "answer.h").write_text('extern "C" int part();\n#define ANSWER part()\n')
    for answer in (1, 2):
        (cluster.work / "part.c").write_text(f"int part(void) {{ return {answer}; }}")
        subprocess.run("cc -c -fPIC part.c && ar rcs libpart.a part.o", shell=True, cwd=cluster.work, check=True)
        assert cluster.run(*load, "extra_ldflags", f"-L{cluster.work} -lpart").stdout == f"{answer}\n"


def test_a_header_edited_during_the_build_is_not_trusted(cluster, load, compiles):
    compiles.hold()
    builder = cluster.start(*load)
    compiles.wait_for_first(builder)
    (cluster.work / "answer.h").write_text("#define ANSWER 43\n")
    compiles.release()
    builder.wait()
    assert cluster.entry_files() == []


@pytest.mark.long
def test_a_python_extension_is_built_once(cluster, torch_python):
    program = """if True:
        import torch
        from torch.utils.cpp_extension import load_inline
        source = "at::Tensor kernel(at::Tensor x) { return 3 * x; }"
        print(load_inline("triple", source, functions="kernel", verbose=True).kernel(torch.ones(1)).item())
    """
    outputs = [rank.stdout for rank in cluster.together([[torch_python, "-c", program]] * 3)]
    assert all(output.endswith("3.0\n") for output in outputs)
    assert sum("main.cpp -o main.o" in output for output in outputs) == 1
