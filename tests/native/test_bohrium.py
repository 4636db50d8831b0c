import shutil

import environments
import pytest

PROGRAM = """
import bh107 as bh, bohrium_api
a = bh.ones(1000)
assert (a * 3 + 1).copy2numpy().sum() == 4000
assert (a + a * a - 2).copy2numpy().sum() == 0
print(bohrium_api.messaging.runtime_info())
"""


@pytest.fixture
def bohrium(cluster):
    """Returns the command, and a function that counts calls of gcc which do more than preprocess."""
    tools, log, scratch = cluster.root / "tools", cluster.root / "calls", cluster.root / "tmp"
    tools.mkdir()
    scratch.mkdir()
    log.touch()
    script = (
        f'#!/bin/sh\ncase " $* " in *" -E "*) ;; *" -x c "*) echo >>{log};; esac\nexec {shutil.which("gcc")} "$@"\n'
    )
    (tools / "gcc").write_text(script)
    (tools / "gcc").chmod(0o755)
    cluster.env.update(PATH=f"{tools}:{cluster.env['PATH']}", TMPDIR=scratch)
    return [environments.python("bohrium"), "-c", PROGRAM], lambda: len(log.read_text())


def test_eight_processes_compile_each_kernel_once(cluster, bohrium):
    command, compiles = bohrium
    cold = cluster.together([command] * 8)
    assert compiles() == 2
    warm = cluster.run(*command, node="c")
    assert compiles() == 2
    assert not [process for process in [*cold, warm] if process.stderr or "Warning" in process.stdout]
    assert not (cluster.home / ".bohrium").exists()
    assert not list((cluster.root / "tmp").iterdir())


def test_the_users_compiler_command_is_kept(cluster, bohrium):
    command, compiles = bohrium
    mine = "gcc -x c -fPIC -shared -O1 -I{CONF_PATH}/include {IN} -o {OUT}"
    for _ in range(2):
        assert " cc gcc -x c -fPIC -shared -O1 " in cluster.run(*command, env={"BH_OPENMP_COMPILER_CMD": mine}).stdout
        assert compiles() == 2


def test_nocache_and_leaving_bohrium_alone(cluster, bohrium):
    command, compiles = bohrium
    for expected in (2, 4):
        cluster.run("--mode=nocache", *command)
        assert compiles() == expected
    assert not (cluster.home / ".bohrium").exists()
    cluster.run("--runtimes=-bohrium", *command)
    assert len(list(cluster.home.glob(".bohrium/cache/*.so"))) == 2
    assert list(cluster.root.glob("tmp/bh_*"))
    assert not cluster.entry_files()
