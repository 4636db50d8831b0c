import textwrap

import environments
from harness import WORKLOADS, files_under, wait_until

STORM = WORKLOADS / "opencl/loopy_storm.py"

DICTIONARY = """
from pytools.persistent_dict import *
cache = WriteOncePersistentDict("test", safe_sync=False)
"""

# PyOpenCL keeps binaries itself on platforms other than PoCL and NVIDIA's.
BINARY_CACHE = """
import numpy, pyopencl as cl, pyopencl.array, pyopencl.characterize
cl.characterize.has_src_build_cache = lambda device: False
queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))
program = cl.Program(queue.context, '#include "n.h"\\nkernel void k(global int *out) { *out = N; }')
out = cl.array.empty(queue, 1, numpy.int32)
program.build(["-I", "."])
print(program._build_duration_info[1], end=" ")
program.k(queue, (1,), None, out.data)
print(out.get()[0])
"""


def generations(*processes):
    return sum(process.stderr.splitlines().count("codegen") for process in processes)


def test_four_ranks_generate_each_kernel_once(cluster, loopy_python, debian_pocl):
    cold = cluster.together([[loopy_python, STORM]] * 4, env=debian_pocl.env)
    assert (generations(*cold), debian_pocl.compiles(*cold)) == (8, (8, 8))
    warm = cluster.run(loopy_python, STORM, node="c", env=debian_pocl.env)
    assert (generations(warm), debian_pocl.compiles(warm)) == (0, (0, 0))
    assert not [line for process in [*cold, warm] for line in process.warnings]
    assert not files_under(cluster.root, "*.sqlite")


def test_a_failed_generation_releases_its_peers(cluster, loopy_python):
    script = """
        import sys, time, loopy as lp
        kernel = lp.make_kernel("{[i]: 0<=i<4}", "y[i] = x[i]", lang_version=(2018, 2))
        try:
            lp.generate_code_v2(kernel)  # x has no type
        except lp.LoopyError:
            print("refused", flush=True)
            time.sleep(int(sys.argv[1]))
    """
    failed = cluster.start(loopy_python, "-c", textwrap.dedent(script), 600)
    wait_until(lambda: failed.stdout)
    assert cluster.run(loopy_python, "-c", textwrap.dedent(script), 0, node="b").stdout == "refused\n"


def test_write_once_dictionaries_keep_their_meaning(cluster, loopy_python):
    def run(script, *flags, **options):
        return cluster.run(*flags, loopy_python, "-c", DICTIONARY + script, **options)

    assert run("print(1 in cache); cache[1] = 'one'; print(cache[1], len(cache))").stdout == "False\none 1\n"
    assert run("print(cache[1]); cache.clear(); print(cache.get(1))", node="b").stdout == "one\nNone\n"
    assert "ReadOnlyEntryError" in run("cache[1] = 'uno'", status=1).stderr
    assert run("print(cache.get(1))", "--mode=nocache").stdout == "None\n"
    assert not files_under(cluster.root, "*.sqlite")
    assert run("print(cache.get(1))", "--runtimes=-loopy").stdout == "None\n"
    assert list(cluster.home.rglob("*.sqlite"))


def test_an_entry_that_does_not_unpickle_is_replaced(cluster, loopy_python):
    cluster.run(loopy_python, "-c", DICTIONARY + "class Gone: pass\ncache[1] = Gone()")
    cluster.run(loopy_python, "-c", DICTIONARY + "assert cache.get(1) is None\ncache[1] = 'new'")
    assert cluster.run(loopy_python, "-c", DICTIONARY + "print(cache[1])", node="b").stdout == "new\n"


def test_a_programs_own_data_is_left_alone(cluster, loopy_python):
    script = "WriteOncePersistentDict('mine', container_dir='data')[1] = 2; PersistentDict('mutable')[1] = 2"
    cluster.run(loopy_python, "-c", DICTIONARY + script)
    assert cluster.run_plain(loopy_python, "-c", DICTIONARY + script.replace(" = 2", "")).status == 0
    assert not cluster.entry_files()


def test_pyopencl_binaries_are_shared_and_follow_their_headers(cluster, loopy_python):
    def run(value, node):
        (cluster.work / "n.h").write_text(f"#define N {value}\n")
        return cluster.run(loopy_python, "-c", BINARY_CACHE, node=node).stdout.strip()

    assert [run(1, "a"), run(1, "b"), run(2, "b")] == ["False 1", "True 1", "False 2"]
    assert not (cluster.home / ".cache/pyopencl").exists()


def test_an_old_pytools_is_isolated(cluster):
    script = DICTIONARY.replace(", safe_sync=False", "") + "cache[1] = 'one'; print(cache[1])"
    for _ in range(2):  # a shared cache would refuse the second write
        done = cluster.run(environments.python("pytools-2023"), "-c", script)
        assert (done.stdout, len(done.warnings)) == ("one\n", 1)
    assert not (cluster.home / ".cache/pytools").exists()
