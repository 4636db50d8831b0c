"""enable(), disable() and stats() from the installed wheel, with the real Numba."""

import json
import textwrap

import environments
import probed
import pytest
import wheels

KERNELS = """
import os, subprocess, sys
import numba, probe
import jitonce

def marked():
    @numba.njit(cache=True)
    def kernel(x):
        return x + 1
    return kernel

def figures():
    stats = jitonce.stats()
    return stats.compiles, stats.hits
"""


def start(user, text, *, prelude=KERNELS, **options):
    script = user.work / "job.py"
    if not script.exists():
        script.write_text(prelude + textwrap.dedent(text))
    return user.start_plain("python", script, **options)


def run(user, text, **options):
    return start(user, text, **options).wait()


def test_three_processes_enabled_after_import_numba_compile_once(user):
    program = """
    kernel = marked()
    jitonce.enable(store="my store")
    probe.post(os.getpid())
    while len(list(probe.WORKDIR.glob("flag-*"))) < 3:
        probe.wait("never", seconds=0.05)
    assert kernel(1) == 2
    print(*figures())
    """
    jobs = [job.wait() for job in [start(user, program, node=node) for node in "abc"]]
    assert len(probed.names_compiled(user)) == 1
    assert sorted(job.stdout + job.stderr for job in jobs) == ["0 1\n", "0 1\n", "1 0\n"]
    assert (user.work / "my store").exists() and not user.store.exists()
    assert not list(user.work.glob("__pycache__/*.nb?"))


def test_enabling_before_import_numba_reaches_children(user):
    program = """
    import multiprocessing, subprocess, sys
    import jitonce
    if __name__ == "__main__" and len(sys.argv) == 1:
        jitonce.enable(numba="all")
    import numba, probe

    @numba.njit
    def kernel(x):
        return x + 1

    def work():
        assert kernel(1) == 2

    if __name__ == "__main__":
        if len(sys.argv) == 1:
            subprocess.run([sys.executable, __file__, "child"], check=True)
            for method in ("fork", "spawn"):
                child = multiprocessing.get_context(method).Process(target=work)
                child.start()
                child.join()
                assert child.exitcode == 0
        work()
        print(jitonce.stats().compiles, jitonce.stats().hits)
    """
    job = run(user, program, prelude="")
    assert (probed.names_compiled(user), job.stdout, job.stderr) == (["kernel"], "1 0\n1 3\n", "")


def test_a_later_call_changes_only_the_settings_that_it_names(user):
    program = """
    def compiles(**settings):
        jitonce.enable(**settings)
        before = jitonce.stats().compiles
        assert marked()(1) == 2
        return jitonce.stats().compiles - before

    assert compiles(store="relative", salt="a") == 1
    os.chdir("/")
    assert compiles(salt="b") == 1
    assert compiles() == 0
    assert compiles(salt="a") == 0
    assert compiles(salt="") == 1
    assert compiles(mode="bypass") == 0
    assert compiles(mode="normal") == 0
    assert figures() == (3, 3)
    assert os.environ["PYTHONPATH"].count("jitonce-hooks") == 1
    """
    assert run(user, program).stderr == ""
    assert len(probed.names_compiled(user)) == 4


def test_disable_restores_the_environment_and_numbas_own_cache(user):
    (user.work / "jitonce.toml").write_text('max_wait = "1m"\n')
    program = """
    jitonce.disable()
    before = dict(os.environ)
    jitonce.enable(store="elsewhere", salt="x")
    first, second = marked(), marked()
    assert first(1) == 2
    jitonce.disable()
    jitonce.disable()
    assert dict(os.environ) == before
    assert not os.path.exists("own")
    assert (first(2), second(1)) == (3, 2)
    assert os.listdir("own") and figures() == (1, 0)
    jitonce.enable()
    assert marked()(1) == 2 and figures() == (1, 1)
    """
    assert run(user, program, env={"NUMBA_CACHE_DIR": user.work / "own"}).stderr == ""
    assert len(probed.names_compiled(user)) == 2


def test_the_api_works_under_jitonce_run(user):
    program = """
    assert marked()(1) == 2 and figures() == (1, 0)
    jitonce.enable(log=False)
    assert marked()(1) == 2 and figures() == (1, 1)
    jitonce.disable()
    assert marked()(1) == 2 and figures() == (1, 1)
    assert not [name for name in os.environ if name.startswith("JITONCE_INTERNAL")]
    """
    (user.work / "job.py").write_text(KERNELS + textwrap.dedent(program))
    assert user.run("python", "job.py").stderr == ""


def test_it_names_what_it_was_too_late_for_and_shares_the_rest(user):
    program = """
    import multiprocessing
    import numpy as np

    @numba.njit(cache=True)
    def early(x):
        return x.sum()

    @numba.vectorize(["f8(f8)"])
    def eager(x):
        return x

    @numba.njit(cache=True)
    def later(x):
        return x.sum()

    @numba.njit(cache=True)
    def caller(x):
        return early(x) + 1

    early(np.ones(3))
    with multiprocessing.get_context("fork").Pool(1):
        jitonce.enable()
        jitonce.enable()
    assert (later(np.ones(3)), caller(np.ones(3))) == (3, 4)
    """
    kernels, workers = run(user, program).warnings
    assert "too late for eager, early, which" in kernels and "too late for the workers" in workers
    probed.names_compiled(user)
    assert run(user, program, node="b").warnings == [kernels, workers]
    assert "later" not in probed.names_compiled(user)


def test_enabling_keeps_what_the_program_set_in_numbas_config(user):
    program = """
    import numpy as np
    numba.config.BOUNDSCHECK = 1
    jitonce.enable()
    try:
        numba.njit(cache=True)(lambda x: x[1])(np.ones(2)[:1])
    except IndexError:
        print("checked")
    """
    assert run(user, program).stdout == "checked\n"


def test_it_says_what_pocl_gets_without_the_preload(cluster, wheel, tmp_path):
    environments.debian("opencl")
    wheels.Venv(tmp_path / "venv").install(wheel).activate(cluster, alone=True)
    load = "import ctypes, jitonce; ctypes.CDLL('{}'); jitonce.enable()"
    assert cluster.run_plain("python", "-c", load.format("libm.so.6")).stderr == ""
    assert "safe, but not shared" in cluster.run_plain("python", "-c", load.format("libOpenCL.so.1")).stderr
    assert "too late for PoCL" in cluster.run_plain("python", "-c", load.format("libpocl.so.2")).stderr
    assert cluster.run("python", "-c", load.format("libpocl.so.2")).stderr == ""
    resalt = load.format("libpocl.so.2") + "; jitonce.enable(salt=2)"
    assert "keeps its earlier settings" in cluster.run("python", "-c", resalt).stderr


def test_a_with_block_is_undone_and_explained(user):
    program = """
    before = dict(os.environ)
    with jitonce.enable(salt="outer"):
        with jitonce.enable(numba="marked", salt="inner"):
            numba.njit(lambda: 1)()
        assert (os.environ["JITONCE_SALT"], os.environ.get("JITONCE_NUMBA")) == ("outer", None)
        marked()(1)
    assert dict(os.environ) == before
    numba.njit(lambda: 2)()

    found = jitonce.explain()
    assert (found.command, len(found.kernels), len(jitonce.explain("kernel").kernels)) == ("python job.py", 2, 1)
    assert "<lambda>" in repr(found) and "<lambda>" not in found._repr_html_()
    print(found)
    jitonce.enable()
    assert "JITONCE_SALT" not in os.environ
    """
    done = run(user, program)
    assert "1 function lacks `cache=True`" in done.stdout
    assert done.stderr == ""


def test_ipython_loads_the_extension(user):
    cells = ["%load_ext jitonce", "import jitonce, numba", "numba.njit(lambda: 1)()", "jitonce.enable()"]
    cells += ["jitonce.explain()", "%unload_ext jitonce", "numba.njit(lambda: 2)()", "jitonce.stats().compiles + 40"]
    shell = "from IPython import InteractiveShell; shell = InteractiveShell.instance()"
    done = user.run_plain("python", "-c", f"{shell}\nfor cell in {cells}: shell.run_cell(cell).raise_error()")
    shown = [text.partition(": ")[2].strip() for text in done.stdout.split("Out[")[1:]]
    assert "1 kernel compiled for the first time" in shown.pop(2)
    assert shown == ["1", "", "2", "41"]


def test_every_setting_is_a_keyword(user):
    program = """
    import datetime, json, os, pathlib, jitonce
    here = pathlib.Path()
    settings = dict(
        store=here / "é s", read_stores=[here / "a", "~/b"], group_store=False, trust_store=True, local=b"node",
        mode="ReadOnly", runtimes=["-pocl", "+jax"], numba="all", salt=7, max_wait=datetime.timedelta(seconds=90),
        ahead=2, max_size=2**30, hang_after=0.5, on_hang="ignore", isolate={"mytool": "MYTOOL_CACHE_DIR"},
        builders={"other": {"directory": "OTHER_DIR", "cc": "OTHER_CC"}}, log=True, summary=False,
    )
    assert list(settings) == list(jitonce.enable.__wrapped__.__kwdefaults__)
    jitonce.enable(**settings)
    assert "MYTOOL_CACHE_DIR" in os.environ
    print(json.dumps({name: os.environ[f"JITONCE_{name.upper()}"] for name in settings}))
    """
    got = json.loads(run(user, program, prelude="").stdout)
    assert set(got) == set(json.loads(user.jitonce("config", "--json").stdout))
    assert list(got.values()) == [
        *(f"{user.work}/é s", f"{user.work}/a:{user.home}/b", "false", "true", f"{user.work}/node", "readonly"),
        *("-pocl,+jax", "all", "7", "1m30s", "2", "1G", "500ms", "ignore", "mytool=MYTOOL_CACHE_DIR"),
        *("other.directory=OTHER_DIR,other.cc=OTHER_CC", "true", "false"),
    ]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        ("enable(stor='x')", "TypeError: unknown keyword 'stor'. Did you mean 'store'? The valid ones are store, read"),
        ("enable('x')", "TypeError: jitonce.enable() takes only keywords: store, read_stores"),
        ("enable(numba=True)", 'TypeError: numba takes "marked" or "all", not bool'),
        ("enable(read_stores=[1])", "TypeError: read_stores takes a path, a URL or a list of them, not int"),
        ("enable(mode='fast')", 'ValueError: mode: "fast" is not a valid mode: use normal, readonly, rank0'),
        ("enable(runtimes=['-nmba'])", 'ValueError: runtimes: "nmba" is not a runtime; use one of'),
        ("enable(max_wait=-1)", "ValueError: max_wait:"),
        ("enable(read_stores=['a:b'])", "ValueError: read_stores: 'a:b' holds ':'"),
        ("enable(salt='a\\0')", "ValueError: salt:"),
        ("enable(store=b'\\xff')", "ValueError: store:"),
        ("stats(sinc='1d')", "TypeError: unknown keyword 'sinc'. Did you mean 'since'? The valid ones are job, since"),
        ("stats(since='soon')", "ValueError:"),
    ],
)
def test_bad_input_names_what_is_valid_and_changes_nothing(user, call, error):
    program = f"""
    import os, jitonce
    before = dict(os.environ)
    try:
        jitonce.{call}
    except (TypeError, ValueError) as error:
        print(type(error).__name__, error, sep=": ")
    assert dict(os.environ) == before
    jitonce.enable()
    """
    job = run(user, program, prelude="")
    assert (job.stdout[: len(error)], job.stderr) == (error, "")


def test_stats_are_a_dictionary_and_a_table_in_which_text_stays_text(user):
    program = """
    import json
    jitonce.enable(store="<b>")
    marked()(1)
    stats = jitonce.stats()
    assert json.loads(json.dumps(stats))["compiles"] == jitonce.stats(since="1h").runtimes["numba"]["compiles"] == 1
    assert "&lt;b&gt;" in stats._repr_html_() and "<b>" not in stats._repr_html_()
    print(stats)
    """
    table = [line.split()[:3] for line in run(user, program).stdout.splitlines()[1:]]
    assert table == [["runtime", "hits", "compiles"], ["numba", "0", "1"], ["total", "0", "1"]]


def test_the_oldest_python_has_the_api(cluster, wheel, tmp_path):
    wheels.Venv(tmp_path / "venv", "numba-0.59").install(wheel).activate(cluster, alone=True)
    cluster.env["PYTHONPATH"] = probed.PATH
    program = """
    assert sys.version_info < (3, 10)
    jitonce.enable()
    assert (marked()(1), marked()(1), figures()) == (2, 2, (1, 1))
    """
    assert (run(cluster, program).stderr, len(probed.names_compiled(cluster))) == ("", 1)
