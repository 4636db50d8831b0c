import shutil

from harness import WORKLOADS

KERNEL = WORKLOADS / "conformance" / "with_triton.py"


def test_an_overridden_kernel_is_neither_stored_nor_hidden_by_an_entry(cluster, ml_python):
    edits = cluster.work / "edits"
    original = cluster.run(ml_python, KERNEL).stdout
    cluster.run(ml_python, KERNEL, env={"TRITON_KERNEL_DUMP": 1, "TRITON_DUMP_DIR": edits})
    [edited] = edits.glob("*/kernel.ttir")
    text = edited.read_text()
    shutil.rmtree(edited.parent)
    edited.parent.mkdir()
    edited.write_text(text.replace("3.000000e+00", "5.000000e+00"))

    overridden = cluster.run(ml_python, KERNEL, env={"TRITON_KERNEL_OVERRIDE": 1, "TRITON_OVERRIDE_DIR": edits}).stdout
    assert "Overriding kernel" in overridden and not overridden.endswith(original)
    assert len(cluster.entry_files()) == 1
    assert not (cluster.home / ".triton").exists()


def test_a_launcher_is_built_once_for_each_source(cluster, ml_python, compiles):
    program = """if True:
        import ctypes, sys
        from triton.runtime.build import compile_so_from_src
        source = f'extern "C" int kernel() {{ return {sys.argv[1]}; }}'
        print(ctypes.CDLL(compile_so_from_src(source, "launcher", language="c++")).kernel())
    """
    cluster.env["CXX"] = WORKLOADS / "conformance" / "bin" / "g++"
    ranks = cluster.together([[ml_python, "-c", program, value] for value in (1, 1, 2)])
    assert [rank.stdout for rank in ranks] == ["1\n", "1\n", "2\n"]
    assert len(compiles.take()) == 2


def test_timings_that_triton_keeps_reach_other_nodes(cluster, ml_python):
    def tune(*arguments, node):
        return cluster.run(ml_python, WORKLOADS / "ml" / "triton_tuning.py", *arguments, node=node).stdout

    assert tune(node="a") == "timed\n128\n"
    assert tune(node="b") == "128\n"
    assert tune("nvshmem", node="b") == "timed\n128\n"
