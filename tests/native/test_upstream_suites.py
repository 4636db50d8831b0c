"""Part of Loopy's and PyOpenCL's own tests, from their source packages, must end the same plain, cold and warm."""

import json
import subprocess
import sys
import tarfile
from xml.etree import ElementTree

import pytest

PARTS = {
    "loopy": ["loopy", "transform", "callables", "domain", "misc", "fusion", "c_execution"],
    "pyopencl": ["wrapper", "enqueue_copy", "arrays_in_structs", "clmath"],
}


def unpack_tests(python, package, directory):
    query = f"import importlib.metadata as m; print(m.version({package!r}))"
    version = subprocess.run([python, "-c", query], capture_output=True, text=True, check=True).stdout.strip()
    download = ["download", "--quiet", "--no-deps", "--no-binary", package, f"{package}=={version}"]
    subprocess.run([sys.executable, "-m", "pip", *download], cwd=directory, check=True)
    with tarfile.open(directory / f"{package}-{version}.tar.gz") as archive:
        archive.extractall(directory, filter="data")
    return directory / f"{package}-{version}/test"


def outcomes(report):
    cases = ElementTree.parse(report).iter("testcase")
    return {(case.get("classname"), case.get("name")): [child.tag for child in case] for case in cases}


@pytest.mark.long
@pytest.mark.parametrize("package", PARTS)
def test_the_same_outcome_plain_cold_and_warm(cluster, loopy_python, package):
    tests = unpack_tests(loopy_python, package, cluster.root)
    results = {}
    for name, start in (("plain", cluster.start_plain), ("cold", cluster.start), ("warm", cluster.start)):
        report = cluster.root / f"{name}.xml"
        files = [f"test_{part}.py" for part in PARTS[package]]
        command = [loopy_python, "-m", "pytest", "-q", f"--junitxml={report}", *files]
        done = start(*command, node=name, cwd=tests, env={"PYOPENCL_TEST": "portable"}).wait(None, timeout=7200)
        print(name, done.stdout.splitlines()[-1])
        assert not done.warnings
        results[name] = outcomes(report)
    assert list(results["plain"].values()).count([]) > 50
    assert results["plain"] == results["cold"] == results["warm"]
    warm = json.loads(cluster.jitonce("stats", "--last", "--json", node="warm").stdout)
    assert warm["hits"] > 100
    assert warm["compiles"] < warm["hits"] / 4  # builds that fail on purpose are never stored
