import json
import sys
from pathlib import Path

import environments
import pytest

VARIABLES = ["PYCUDA_CACHE_DIR", "WARP_CACHE_PATH", "MIOPEN_CUSTOM_CACHE_DIR", "MIOPEN_USER_DB_PATH", "NEO_CACHE_DIR"]


def seen(cluster, *flags, **options):
    program = "import json, os; print(json.dumps(dict(os.environ)))"
    return json.loads(cluster.run(*flags, sys.executable, "-c", program, **options).stdout)


def test_each_cache_lasts_on_its_own_node(cluster):
    first, again, other = (seen(cluster, node=node) for node in "aab")
    for variable in VARIABLES:
        assert Path(first[variable]).is_dir()
        assert first[variable] == again[variable]
        assert Path(first[variable]).is_relative_to(cluster.local("a"))
        assert Path(other[variable]).is_relative_to(cluster.local("b"))


@pytest.mark.parametrize("mode", ["nocache", "recache"])
def test_some_modes_start_from_an_empty_cache(cluster, mode):
    runs = [seen(cluster), seen(cluster, "--mode", mode), seen(cluster, "--mode", mode)]
    assert len({run["WARP_CACHE_PATH"] for run in runs}) == 3


def test_what_the_user_wants_left_alone_is(cluster):
    own = {"MIOPEN_USER_DB_PATH": "/tuned", "NEO_CACHE_DIR": "/mine"}
    variables = seen(cluster, "--runtimes=-neo", env=own)
    assert own.items() <= variables.items()
    assert not {"XDG_CACHE_HOME", "PYOP2_CACHE_DIR", "FIREDRAKE_TSFC_KERNEL_CACHE_DIR", "PYTENSOR_FLAGS"} & set(
        variables
    )


def test_a_user_adds_a_runtime_by_naming_its_variable(cluster):
    settings = cluster.home / ".config" / "jitonce" / "config.toml"
    settings.parent.mkdir(parents=True)
    settings.write_text('[isolate]\ncomgr = "AMD_COMGR_CACHE_DIR"\n')
    directory = Path(seen(cluster)["AMD_COMGR_CACHE_DIR"])
    assert directory.is_dir() and directory.is_relative_to(cluster.local("a"))
    assert "AMD_COMGR_CACHE_DIR" not in seen(cluster, "--runtimes=-comgr")


@pytest.mark.long
def test_warp_keeps_its_kernels_on_the_node(cluster):
    program = cluster.work / "program.py"
    program.write_text(
        "import warp\n"
        "@warp.kernel\n"
        "def triple(x: warp.array(dtype=float)):\n"
        "    x[warp.tid()] *= 3.0\n"
        "x = warp.ones(1, device='cpu')\n"
        "warp.launch(triple, 1, [x], device='cpu')\n"
        "print(x.numpy())\n"
    )
    outputs = [cluster.run(environments.python("cuda"), program, node=node).stdout for node in "aab"]
    assert all(output.endswith("[3.]\n") for output in outputs)
    assert ["(compiled)" in output for output in outputs] == [True, False, True]
    assert not (cluster.home / ".cache" / "warp").exists()
