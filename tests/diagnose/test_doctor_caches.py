"""`jitonce doctor DIR` on the caches that the runtimes write without jitonce."""

import json
import os
import pickle
import shutil
import subprocess

import environments
import pytest
from harness import WORKLOADS

NUMBA = WORKLOADS / "numba"


def problems(cluster, *arguments, status=1):
    report = json.loads(cluster.jitonce("doctor", "--json", *arguments, status=status).stdout)
    return sorted((problem["kind"], os.path.basename(problem["path"])) for problem in report["problems"])


def contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_the_gufunc_race(cluster, numba_python):
    race = [numba_python, shutil.copy(NUMBA / "gufunc_race.py", cluster.work)]
    shutil.copy(NUMBA / "probe.py", cluster.work)
    for process in [cluster.start_plain(*race, role) for role in ("slow", "fast")]:
        process.wait(None)
    assert cluster.run_plain(*race, "check", status=None).status != 0
    before = contents(cluster.work)
    [(kind, name)] = problems(cluster, ".")
    assert (kind, name[:22]) == ("missing-symbol", "guf-gufunc_race.double")
    assert contents(cluster.work) == before
    cluster.take_numba_compiles()

    assert "removed" in cluster.jitonce("doctor", "--fix", ".").stdout
    cluster.run_plain(*race, "check")
    assert cluster.take_numba_compiles() == []  # the kernel was sound, and was kept
    assert problems(cluster, ".", status=0) == []


@pytest.mark.parametrize("name", ["numba", pytest.param("numba-0.59", marks=pytest.mark.long)])
def test_numba_files_cut_short_or_missing(cluster, name):
    cache = cluster.root / "cache"
    storm = [environments.python(name), NUMBA / "storm.py", 0]
    cluster.run_plain(*storm, env={"NUMBA_CACHE_DIR": cache})
    cluster.take_numba_compiles()
    assert problems(cluster, cache, status=0) == []

    [index], [gone] = cache.rglob("kernels.mean-*.nbi"), cache.rglob("kernels.norm2-*.nbc")
    [one_of_two] = cache.rglob("kernels.total-*.1.nbc")
    [its_wrapper] = cache.rglob("guf-kernels.total-*.1.nbc")
    gone.unlink()
    for path in (index, one_of_two):
        os.truncate(path, path.stat().st_size - 1)
    assert cluster.run_plain(*storm, env={"NUMBA_CACHE_DIR": cache}, status=None).status != 0
    assert problems(cluster, cache) == [
        ("dangling-index", gone.name.replace(".1.nbc", ".nbi")),
        ("missing-symbol", its_wrapper.name),
        ("truncated", index.name),
        ("truncated", one_of_two.name),
    ]

    cluster.jitonce("doctor", "--fix", cache)
    assert problems(cluster, cache, status=0) == []
    cluster.run_plain(*storm, env={"NUMBA_CACHE_DIR": cache})
    compiled = [line.split()[0] for line in cluster.take_numba_compiles() if line.startswith("kernels.")]
    assert set(compiled) == {"kernels.mean", "kernels.norm2", "kernels.total"}
    assert compiled.count("kernels.total") == 1  # its other signature was kept
    assert problems(cluster, cache, status=0) == []


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("numba-libraries", "quantecon_solvers.py"),
        ("numba-science", "imaged11_tensors.py"),
    ],
)
def test_healthy_caches_of_real_packages(cluster, name, script):
    cache = cluster.root / "cache"
    env = {"NUMBA_CACHE_DIR": cache, "PYTHONPATH": NUMBA}
    cluster.start_plain(environments.python(name), NUMBA / "packages" / script, env=env).wait(timeout=1200)
    report = json.loads(cluster.jitonce("doctor", "--json", cache, environments.prefix(name)).stdout)
    assert report["problems"] == []
    assert report["checked"] >= len(list(cache.rglob("*.nb[ic]"))) > 0


@pytest.mark.parametrize("newest", [False, pytest.param(True, marks=pytest.mark.long)])
def test_pocl_files_cut_short(cluster, newest):
    environments.debian("opencl")
    storm, cache = cluster.work / "storm", cluster.root / "cache"
    subprocess.run(["cc", WORKLOADS / "opencl" / "storm.c", "-o", storm, "-lOpenCL"], check=True)
    env = {"POCL_CACHE_DIR": cache, "POCL_DEBUG": "llvm,general"}
    if newest:
        env["OCL_ICD_VENDORS"] = environments.prefix("pocl") / "etc/OpenCL/vendors"
    cluster.run_plain(storm, env=env)
    assert problems(cluster, cache, status=0) == []

    programs = sorted(cache.glob("*/*/program.bc"))
    libraries = [next(program.parent.rglob("scramble.so")) for program in programs[1:3]]
    for path, keep in zip([programs[0], *libraries], (0.9, 0.5, 0)):
        os.truncate(path, int(path.stat().st_size * keep))
    assert cluster.run_plain(storm, env=env, status=None).status != 0
    assert problems(cluster, cache) == [("truncated", name) for name in ("program.bc", "scramble.so", "scramble.so")]

    cluster.jitonce("doctor", "--fix", cache)
    log = cluster.run_plain(storm, env=env).stderr
    assert (log.count("Writing program.bc"), log.count("Linking final module")) == (1, 2)


@pytest.mark.long
def test_a_pytools_database_cut_short(cluster):
    environments.debian("opencl")
    storm = [environments.python("loopy"), WORKLOADS / "opencl" / "loopy_storm.py"]
    cluster.run_plain(*storm)
    assert problems(cluster, cluster.home, status=0) == []
    database = max(cluster.home.rglob("pdict-*.sqlite"), key=os.path.getsize)
    os.truncate(database, database.stat().st_size // 2)
    assert "database disk image is malformed" in cluster.run_plain(*storm, status=1).stderr
    assert problems(cluster, "--fix", cluster.home, status=0) == [("truncated", database.name)]
    cluster.run_plain(*storm)


@pytest.mark.long
def test_a_lock_that_ffcx_left(cluster):
    prefix = environments.prefix("dolfinx")
    solve = [prefix / "bin/python", WORKLOADS / "ml" / "dolfinx_poisson.py"]
    env = {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    cluster.run_plain(*solve, env=env)
    for path in cluster.home.rglob("*"):
        os.utime(path, (0, 0))
    assert problems(cluster, cluster.home, status=0) == []
    marker = next(cluster.home.rglob("*.c.cached"))
    marker.unlink()  # as if the job was killed in the compiler
    assert "JIT compilation timed out" in cluster.run_plain(*solve, env=env, status=None).stderr
    assert problems(cluster, "--fix", cluster.home, status=0) == [("stale-lock", marker.stem)]
    cluster.run_plain(*solve, env=env)


def test_nothing_is_unpickled_or_followed(cluster):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(cluster.root / "unpickled"),)

    (cluster.work / "f-1.py311.nbi").write_bytes(pickle.dumps(Trap()) * 2)
    (cluster.work / "f-1.py311.1.nbc").write_bytes(pickle.dumps(Trap()))
    (cluster.home / "g-1.py311.nbi").touch()
    (cluster.work / "elsewhere").symlink_to(cluster.home)
    os.mkfifo(cluster.work / "h-1.py311.nbi")
    assert problems(cluster, "--fix", ".", status=0) == []
    assert not (cluster.root / "unpickled").exists()


def test_a_missing_directory_is_not_called_healthy(cluster):
    process = cluster.jitonce("doctor", "nowhere", status=None)
    assert process.status != 0
    assert "nowhere" in process.stderr
