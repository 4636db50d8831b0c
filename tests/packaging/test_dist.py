"""`make dist` for both architectures, judged by auditwheel and by a real glibc 2.17."""

import json
import subprocess

import environments
import pytest
from harness import REPOSITORY

pytestmark = pytest.mark.long

MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dist")
    subprocess.run(["make", "dist", f"DIST={directory}"], cwd=REPOSITORY, check=True)
    for archive in directory.glob("*.tar.gz"):
        subprocess.run(["tar", "-xf", archive], cwd=directory, check=True)
    return directory


def test_the_checksums_cover_two_wheels_and_two_archives(dist, cluster):
    assert cluster.run_plain("sha256sum", "--check", "SHA256SUMS", cwd=dist).stdout.count(": OK") == 4


@pytest.mark.parametrize("machine", MACHINES.values())
def test_auditwheel_agrees_with_the_tag(dist, cluster, machine):
    (wheel,) = dist.glob(f"*-manylinux_2_17_{machine}.manylinux2014_{machine}.whl")
    report = cluster.run_plain(environments.python("dist"), "-m", "auditwheel", "show", "--json", wheel)
    _, _, minor, _ = json.loads(report.stdout)["overall_tag"].split("_", 3)
    assert int(minor) <= 17


@pytest.mark.parametrize("architecture", MACHINES)
def test_the_binary_and_the_shim_run_on_glibc_2_17(dist, cluster, architecture):
    environments.debian("qemu")
    machine = MACHINES[architecture]
    (prefix,) = dist.glob(f"jitonce-*-linux-{architecture}/")
    shim, guard = prefix.glob("lib/jitonce/*/*.so")
    (sysroot,) = environments.prefix("dist").glob(f"{machine}-conda-linux-gnu/sysroot")
    assert (sysroot / "lib64/libc-2.17.so").exists()
    qemu = [f"qemu-{machine}", "-L", sysroot, "-E", f"LD_LIBRARY_PATH={sysroot}/lib64"]
    assert cluster.run_plain(*qemu, prefix / "bin/jitonce", "version").stdout.startswith("jitonce version")
    preload = ["-E", f"LD_PRELOAD={shim}:{guard}", "-E", "LD_BIND_NOW=1"]
    job = cluster.run_plain(*qemu, *preload, sysroot / "usr/bin/getconf", "GNU_LIBC_VERSION")
    assert (job.stdout, job.stderr) == ("glibc 2.17\n", "")
