"""Caches that work without jitonce must go on working with it."""

import os
import shutil
import sys

import environments
import pytest
from compiles import Compiles
from harness import WORKLOADS

KERNEL = WORKLOADS / "conformance/with_triton.py"
MODULE = """if True:
    from triton.runtime.build import compile_module_from_src  # how Triton builds its driver's module and its launchers
    source = '''#include <Python.h>
    static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "made"};
    PyMODINIT_FUNC PyInit_made(void) { return PyModule_Create(&module); }'''
    print(compile_module_from_src(source, "made").__name__)
"""


@pytest.fixture
def python():
    return environments.python("ml")


@pytest.fixture
def no_compiler(cluster):
    (cluster.root / "bin").mkdir()
    if shutil.which("file"):  # its answer is in Triton's key
        (cluster.root / "bin/file").symlink_to(shutil.which("file"))
    return {"PATH": cluster.root / "bin", "CC": None}


def test_triton_needs_no_compiler_where_the_store_is_warm(cluster, python, no_compiler):
    assert "Failed to find C compiler" in cluster.run(python, "-c", MODULE, env=no_compiler, status=1).stderr
    cluster.run(python, "-c", MODULE)
    assert cluster.run(python, "-c", MODULE, node="b", env=no_compiler).stdout == "made\n"


def test_triton_needs_no_compiler_where_its_own_cache_is_warm(cluster, python, no_compiler):
    cluster.run_plain(python, "-c", MODULE)
    for mode in ("normal", "nocache"):
        assert cluster.run(f"--mode={mode}", python, "-c", MODULE, env=no_compiler).stdout == "made\n"


def test_triton_finds_the_kernels_of_an_image_and_does_not_store_them(cluster, python):
    compiles = Compiles(cluster)
    expected = cluster.run_plain(python, KERNEL).stdout
    (kernel,) = cluster.home.glob(".triton/cache/*")
    os.utime(kernel, (0, 0))  # the image was built before the container started
    compiles.take()

    assert (cluster.run(python, KERNEL).stdout, compiles.take(), cluster.entry_files()) == (expected, [], [])

    cubin = kernel / "kernel.cubin"
    os.truncate(cubin, cubin.stat().st_size - 1)
    assert (cluster.run(python, KERNEL).stdout, compiles.take()) == (expected, ["kernel"])


@pytest.mark.long
@pytest.mark.parametrize("named_by", ["user", "program"])
def test_triton_finds_the_kernels_in_a_directory_that_is_named(cluster, python, named_by):
    compiles = Compiles(cluster)
    variable = {"TRITON_CACHE_DIR": cluster.work / "kept"}
    expected = cluster.run_plain(python, KERNEL, env=variable).stdout
    command = (
        [python, KERNEL] if named_by == "user" else ["env", f"TRITON_CACHE_DIR={cluster.work}/kept", python, KERNEL]
    )
    compiles.take()

    assert (cluster.run(*command, env=variable).stdout, compiles.take()) == (expected, [])
    for flag in ("--mode=nocache", "--mode=recache", "--salt=new"):
        assert (cluster.run(flag, *command, env=variable).stdout, compiles.take()) == (expected, ["kernel"])


@pytest.mark.long
def test_triton_treats_a_c_module_in_the_programs_directory_like_a_kernel(cluster, python):
    command = ["env", f"TRITON_CACHE_DIR={cluster.work}/kept", python, "-c", MODULE]
    cluster.run_plain(*command)
    [module] = cluster.work.glob("kept/*/*.so")

    def is_replaced(*flags):
        before = module.stat().st_ino
        assert cluster.run(*flags, *command).stdout == "made\n"
        return module.stat().st_ino != before

    assert not is_replaced()
    assert [is_replaced(flag) for flag in ("--mode=nocache", "--mode=recache", "--salt=new")] == [True] * 3
    os.truncate(module, module.stat().st_size - 1)
    assert is_replaced()


@pytest.mark.long
def test_triton_writes_nothing_in_a_warm_directory_that_the_program_chose(cluster, python):
    """An image's may be read-only."""
    command = ["env", f"TRITON_CACHE_DIR={cluster.work}/kept", python, KERNEL]
    expected = cluster.run(*command).stdout
    files = {path: path.stat().st_ino for path in cluster.work.glob("kept/*/*")}
    assert cluster.entry_files() and files
    assert cluster.run(*command, node="b").stdout == expected
    assert {path: path.stat().st_ino for path in cluster.work.glob("kept/*/*")} == files


def test_no_cut_of_a_library_passes_for_whole():
    from jitonce.hooks.triton.kept import _is_whole_elf

    with open("/bin/true", "rb") as file:
        content = file.read()
    assert [size for size in range(len(content) + 1) if _is_whole_elf(content[:size])] == [len(content)]


@pytest.mark.parametrize(
    ("server", "given_back"),
    [
        ("vllm", ["TRITON_CACHE_DIR"]),
        ("sglang.srt.environ", ["TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "CUDA_CACHE_PATH"]),
    ],
)
def test_a_server_chooses_its_own_directories(cluster, server, given_back):
    """Each takes gigabytes to install, so an empty package stands in. Both use a variable's value if it has one."""
    cluster.work.joinpath(*server.split(".")).mkdir(parents=True)
    cluster.work.joinpath(*server.split("."), "__init__.py").touch()
    program = f"import os, {server}; print(*(os.environ.setdefault(name, 'servers') for name in {given_back}))"

    def chosen(*flags, **env):
        return set(cluster.run(*flags, sys.executable, "-c", program, env=env).stdout.split())

    assert chosen() == {"servers"}
    assert chosen(**dict.fromkeys(given_back, "/users")) == {"/users"}
    assert "servers" not in chosen("--mode=nocache") | chosen("--salt=new")


def test_the_driver_keeps_its_cache_where_scratch_is_named_after_the_job(cluster):
    def path(job, **env):
        return cluster.run("sh", "-c", "echo $CUDA_CACHE_PATH", node="4711", env={"SLURM_JOB_ID": job, **env}).stdout

    assert [path(4711), path(4711, CUDA_CACHE_PATH="/mine")] == ["\n", "/mine\n"]
    assert path(815_815).startswith(str(cluster.local("4711")))


def test_the_driver_keeps_its_cache_where_scratch_is_mounted_for_the_job(cluster):
    """Slurm's job_container/tmpfs does this to /tmp."""
    if os.geteuid() != 0:
        raise environments.Unavailable("mounting takes root")
    for directory in (cluster.local("a"), cluster.root / "4711/.4711"):
        directory.mkdir(parents=True)
    script = 'mount --bind "$1" "$JITONCE_LOCAL" && "$2" run sh -c \'echo $CUDA_CACHE_PATH\''
    job = ["unshare", "--mount", "sh", "-c", script, "-", cluster.root / "4711/.4711", cluster.binary]
    assert cluster.run_plain(*job, env={"SLURM_JOB_ID": 4711}).stdout == "\n"
