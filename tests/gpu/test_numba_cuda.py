import json
import shutil

import environments
import pytest
from harness import WORKLOADS

KERNELS = WORKLOADS / "gpu/numba_kernels.py"
# The numba-cuda package, and the target that is built into the newest and the oldest Numba.
TARGETS = ["numba-cuda", "numba", pytest.param("numba-0.59", marks=pytest.mark.long)]
MOSTLY_LONG = [pytest.param("numba-cuda", marks=pytest.mark.long), *TARGETS[1:]]


@pytest.fixture
def python(request, cluster, driver, toolkit):
    cluster.env.update(CUDA_HOME=toolkit, LD_LIBRARY_PATH=f"{driver()}:{toolkit}/nvvm/lib64")
    return environments.python(getattr(request, "param", "numba-cuda"))


def outcomes(process):
    """For each kernel, the numbers in its PTX and whether NVVM compiled it."""
    assert process.warnings == []
    return [tuple(line.split()[1:]) for line in process.stdout.splitlines()]


@pytest.mark.parametrize("python", TARGETS, indirect=True)
def test_each_kernel_is_compiled_once_and_again_when_its_number_changes(cluster, python):
    one, other = cluster.together([[python, KERNELS, 7001, "reached", "general"]] * 2)
    pairs = [sorted(pair) for pair in zip(outcomes(one), outcomes(other))]
    assert pairs == [[("7001", "compiled"), ("7001", "loaded")]] * 13

    assert outcomes(cluster.run(python, KERNELS, 7002, "reached", "general", node="c")) == [("7002", "compiled")] * 13
    assert not list(cluster.root.rglob("*.nb[ic]"))


@pytest.mark.parametrize("python", MOSTLY_LONG, indirect=True)
def test_a_kernel_with_an_outdated_device_function_is_neither_stored_nor_loaded(cluster, python):
    def second(group):
        return cluster.run(python, KERNELS, 7001, group).stdout.splitlines()[-1]

    as_without_jitonce = "second 7009 compiled"
    assert second("rebound") == as_without_jitonce
    assert second("second") == "second 7001 compiled"
    assert second("rebound") == as_without_jitonce
    assert second("second") == "second 7001 loaded"


@pytest.mark.long
@pytest.mark.parametrize("python", TARGETS, indirect=True)
def test_a_device_function_stays_outdated_when_its_global_changes_back(cluster, python):
    assert cluster.run(python, KERNELS, 7001, "restored").stdout == "second 7009 compiled\n"
    assert cluster.run(python, KERNELS, 7001, "never_changed").stdout == "second 7001 compiled\n"


@pytest.mark.long
@pytest.mark.parametrize("python", TARGETS, indirect=True)
def test_another_kernel_can_call_a_loaded_one(cluster, python):
    runs = [outcomes(cluster.run(python, KERNELS, 7001, "called")) for _ in range(2)]
    assert runs == [[("7001", how), ("7001", "compiled")] for how in ("compiled", "loaded")]


@pytest.mark.long
@pytest.mark.parametrize("python", TARGETS, indirect=True)
def test_a_lowering_for_several_signatures_does_not_count_as_changed(cluster, python):
    runs = [outcomes(cluster.run(python, KERNELS, number, "stacked")) for number in (7001, 7001, 7002)]
    assert runs == [[("7001", "compiled")], [("7001", "loaded")], [("7002", "compiled")]]


def write_dividing_program(cluster, kernels):
    """Write divide.py, whose kernels can call `divide`, which Numba compiles as a helper."""
    start = """if True:
        import sys
        from numba import cuda, float32
        from numba.extending import intrinsic

        def helper(x, y):
            return x / y

        @intrinsic
        def divide(typing, x, y):  # as Numba itself divides complex numbers
            return float32(x, y), lambda context, builder, *call: context.compile_internal(builder, helper, *call)
    """
    (cluster.work / "divide.py").write_text(start + kernels)


@pytest.mark.long
@pytest.mark.parametrize("python", TARGETS, indirect=True)
def test_a_precise_kernel_is_not_served_the_fastmath_of_another_program(cluster, python):
    write_dividing_program(
        cluster,
        """
        def first(out):
            out[0] = 1

        def second(out):
            out[0] = divide(out[1], out[2])

        cuda.jit("void(float32[::1])", fastmath=True)(globals()[sys.argv[1]])
        kernel = cuda.jit("void(float32[::1])", cache=True)(second)
        print("div.approx" in "".join(kernel.inspect_asm().values()), len(kernel.stats.cache_hits))
    """,
    )
    runs = [cluster.run(python, "divide.py", fast).stdout for fast in ("second", "first", "first")]
    assert runs == ["True 0\n", "False 0\n", "False 1\n"]


@pytest.mark.long
@pytest.mark.parametrize("python", TARGETS, indirect=True)
def test_a_precise_kernel_is_not_served_the_fastmath_that_its_callee_had_elsewhere(cluster, python):
    write_dividing_program(
        cluster,
        """
        @cuda.jit(device=True, fastmath=True)
        def callee(x, y):
            return divide(x, y)

        def precise(out):
            out[0] = divide(out[1], out[2])

        def mixed(out):
            out[0], out[3] = callee(out[1], out[2]), divide(out[4], out[5])

        for name in sys.argv[1:]:
            kernel = cuda.jit("void(float32[::1])", cache=True)(globals()[name])
        print("div.rn" in "".join(kernel.inspect_asm().values()), len(kernel.stats.cache_hits))
    """,
    )

    def run(*kernels, flag="--mode=normal"):
        return cluster.run(flag, python, "divide.py", *kernels)

    assert run("precise", "mixed").stdout == "True 0\n"
    assert run("mixed").stdout == "False 0\n"
    assert run("precise", "mixed").stdout == "True 1\n"
    # Where only the first kernel is stored, the second one's compile is approximate, and must not take that key.
    assert run("precise", flag="--salt=new").stdout == "True 0\n"
    assert "a loaded kernel" in run("precise", "mixed", flag="--salt=new").stderr


@pytest.mark.long
@pytest.mark.parametrize("python", ["numba"], indirect=True)
def test_a_large_array_is_not_read_for_a_key(cluster, python):
    run = cluster.run(python, KERNELS, 7001, "large")
    assert run.stdout == "a_module_in_a_variable 7001 compiled\n"
    assert "too much to fingerprint" in run.stderr


@pytest.mark.long
@pytest.mark.parametrize("python", TARGETS, indirect=True)
def test_the_key_has_the_gpu_the_toolkit_and_the_settings(cluster, python, driver, toolkit):
    def how(*flags, **env):
        return outcomes(cluster.run(*flags, python, KERNELS, 7001, "one", env=env))[0][1]

    assert [how(), how()] == ["compiled", "loaded"]
    assert how(STAND_IN_GPU=86) == "compiled"
    assert how(LD_LIBRARY_PATH=f"{driver(12080)}:{toolkit}/nvvm/lib64") == "compiled"
    assert how(NUMBA_OPT=1) == "compiled"
    assert how("--mode=nocache") == "compiled"
    assert how(CUDA_VISIBLE_DEVICES=0, NUMBA_CUDA_LOW_OCCUPANCY_WARNINGS=0) == "loaded"


@pytest.mark.long
@pytest.mark.parametrize("python", ["numba"], indirect=True)
def test_the_key_has_libdevice(cluster, python, toolkit):
    other = shutil.copytree(toolkit, cluster.root / "other", symlinks=True)
    (other / "nvvm").unlink()
    shutil.copytree(toolkit / "nvvm", other / "nvvm")

    def how(home):
        return outcomes(cluster.run(python, KERNELS, 7001, "one", env={"CUDA_HOME": home}))[0][1]

    assert [how(toolkit), how(other)] == ["compiled", "loaded"]
    with open(other / "nvvm/libdevice/libdevice.10.bc", "ab") as bitcode:
        bitcode.write(bytes(4))
    assert how(other) == "compiled"


@pytest.mark.long
@pytest.mark.parametrize("python", TARGETS, indirect=True)
def test_source_positions_count_only_where_the_kernel_holds_them(cluster, python):
    program = """if True:
        import numba
        from numba import cuda

        @cuda.jit(device=True)
        def check(x):
            return x + 1

        for options in {}, {"lineinfo": True}, {"debug": True, "opt": False}:
            @cuda.jit("void(int64[:])", cache=True, **options)
            def kernel(out):
                out[0] = check(out[0])
            print(len(kernel.stats.cache_hits))
    """
    hits = []
    for name in ("here.py", "here.py", "there.py"):
        (cluster.work / name).write_text(program)
        hits.append(cluster.run(python, name).stdout.split())
    assert hits == [["0", "0", "0"], ["1", "1", "1"], ["1", "0", "0"]]


@pytest.mark.long
@pytest.mark.parametrize("python", TARGETS, indirect=True)
def test_a_failed_compile_reaches_every_process_and_the_simulator_still_works(cluster, python):
    (cluster.work / "broken.py").write_text("""if True:
        from numba import cuda
        @cuda.jit("void(int64[:])", cache=True)
        def kernel(out):
            out[0] = out.missing
    """)
    ranks = [cluster.start(python, "broken.py", node=node) for node in "ab"]
    assert all("TypingError" in rank.wait(status=1).stderr and not rank.warnings for rank in ranks)
    assert cluster.run(python, "broken.py", env={"NUMBA_ENABLE_CUDASIM": 1}).stderr == ""


@pytest.mark.long
def test_an_error_or_a_signal_at_a_sample_of_the_hooks_lines(cluster, python):
    """tests/hooks/test_injection.py does this for the adapters that need no driver."""
    program = [python, WORKLOADS / "injection/inject.py", "numba_cuda", "--own-lines", "--sample", 40]
    report = json.loads(cluster.start(*program, env={"JITONCE_MAX_WAIT": "20s"}).wait(timeout=1800).stdout)
    assert report["problems"] == []
    assert report["reached"] >= 0.9 * report["trials"] > 0
