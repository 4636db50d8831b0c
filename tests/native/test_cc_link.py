"""A link to jitonce that is named like a compiler acts as that compiler."""

import os

import pytest


@pytest.fixture
def links(cluster, gcc):
    """The directory of a link called gcc. The next gcc on PATH counts its compiles."""
    gcc.become("/usr/bin/gcc")
    for name, target in (("links", cluster.binary), ("real", gcc.path)):
        (cluster.root / name).mkdir()
        (cluster.root / name / "gcc").symlink_to(target)
    cluster.env["PATH"] = f"{cluster.root}/real:{cluster.env['PATH']}"
    gcc.write("k.c", "int k;")
    return cluster.root / "links"


def test_by_its_path_on_path_and_behind_jitonce_cc(cluster, gcc, links):
    first = {"PATH": f"{links}:{cluster.env['PATH']}"}
    for command, env, compiles in (
        ([links / "gcc"], {}, 1),
        (["gcc"], first, 0),
        ([cluster.binary, "cc", "gcc"], first, 0),
        (["gcc"], {**first, "JITONCE_MODE": "bypass"}, 1),
    ):
        assert cluster.run_plain(*command, "-c", "k.c", env=env).stderr == ""
        assert gcc.take_count() == compiles
        (cluster.work / "k.o").unlink()
    for flag in ("--version", "--help"):
        assert cluster.run_plain(links / "gcc", flag).stdout == cluster.run_plain("gcc", flag).stdout


def test_another_wrapper_that_finds_the_link_again(cluster, gcc, links):
    other = gcc.write("other/gcc", f'#!/bin/sh\nexec {links}/gcc "$@"\n')
    other.chmod(0o755)
    cluster.run_plain(
        "gcc", "-c", "k.c", env={"PATH": os.pathsep.join(map(str, [links, other.parent, cluster.env["PATH"]]))}
    )
    assert gcc.take_count() == 1


def test_without_a_real_compiler(cluster, links):
    assert "no real gcc" in cluster.run_plain(links / "gcc", "-c", "k.c", env={"PATH": links}, status=127).stderr
