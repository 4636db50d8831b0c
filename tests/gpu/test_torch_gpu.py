import shutil
import subprocess

import environments
import pytest
from harness import WORKLOADS, wait_until

GRAPH = WORKLOADS / "gpu/inductor_graph.py"


def test_the_first_run_stores_its_graph_and_a_later_one_keeps_to_its_own_directory(cluster, torch_with_triton):
    assert cluster.run(torch_with_triton, GRAPH).stdout == "compiled\n"
    wait_until(lambda: not cluster.agents())
    shutil.rmtree(cluster.local("a"))
    cluster.local("a").touch()  # so nothing can make that run's directory again

    later = [cluster.run(torch_with_triton, GRAPH, node=node) for node in "bc"]
    assert [(run.stdout, run.warnings) for run in later] == [
        ("loaded, tuning miss\n", []),
        ("loaded, tuning hit\n", []),
    ]


@pytest.mark.long
def test_a_graph_that_opens_the_files_of_its_run_is_not_shared(cluster, torch_with_triton):
    assert [cluster.run(torch_with_triton, GRAPH, "wrapper", node=node).stdout for node in "ab"] == ["compiled\n"] * 2
    assert any("this run's directory" in event.get("reason", "") for event in cluster.events())


@pytest.mark.long
def test_an_extension_for_the_native_gpu_is_built_for_each_gpu(cluster, driver):
    program = """if True:
        import ctypes, sys, torch
        from torch.utils import cpp_extension
        cpp_extension.CUDA_HOME, torch.version.cuda = sys.argv[1], "13.0"  # torch's build for CPUs has neither
        flags = {"extra_cuda_cflags": ["-arch=native"], "extra_ldflags": ["-L" + sys.argv[2]]}
        library = cpp_extension.load("gpu", ["gpu.cu"], is_python_module=False, **flags)
        print(ctypes.CDLL(library).architecture(), ctypes.c_char_p.in_dll(ctypes.CDLL(library), "built").value)
    """
    (cluster.work / "gpu.cu").write_text("""
        extern "C" int architecture() { return __CUDA_ARCH_LIST__; }
        const char *built = __TIME__;
    """)
    python = environments.python("torch")
    (home,) = environments.prefix("nvcc").glob("lib/python3.*/site-packages/nvidia/cu13")
    (cluster.work / "libcudart.so").symlink_to(home / "lib/libcudart.so.13")
    for name in ("c10_cuda", "torch_cuda"):  # torch links these, and the extension uses nothing of theirs
        subprocess.run(["ar", "rc", cluster.work / f"lib{name}.a"], check=True)
    cluster.env.update(PATH=f"{cluster.env['PATH']}:{python.parent}", LD_LIBRARY_PATH=f"{driver(13050)}:{home}/lib")

    runs = [cluster.run(python, "-c", program, home, cluster.work, env={"STAND_IN_GPU": gpu}) for gpu in (80, 90, 80)]
    assert [run.stdout.split()[0] for run in runs] == ["800", "900", "800"]
    assert runs[2].stdout == runs[0].stdout  # it has the time of the first build
