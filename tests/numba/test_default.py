"""What follows from caching functions that the program did not mark."""

import json

from harness import WORKLOADS
from probed import names_compiled

PROBED = {"PYTHONPATH": WORKLOADS / "numba"}

NEVER_WARM = """
import random, probe
from numba import njit, types
from numba.extending import intrinsic

@intrinsic
def address(_):
    return types.voidptr(), lambda context, builder, *_: context.add_dynamic_addr(builder, 1, "of no object")

FRESH = random.random()
assert njit(lambda: FRESH)() == FRESH and njit(lambda: address())() == njit(lambda: 1)()
"""

READS_A_FILE = """
import pathlib
from numba import njit, types
from numba.extending import intrinsic

@intrinsic
def size(_):
    length = len(pathlib.Path(__file__).read_text())
    return types.intp(), lambda context, *_: context.get_constant(types.intp, length)

for add in (0, 1):
    njit(cache={marked})(lambda: size() + add)()
"""


def test_a_key_that_is_new_in_every_run_is_no_compile_and_does_not_flood(cluster, numba_python):
    entries = []
    for _ in range(6):
        assert cluster.run(numba_python, "-c", NEVER_WARM, env=PROBED).stderr == ""
        entries.append(len(cluster.entry_files()))
        compiled = names_compiled(cluster)
    assert (entries, len(compiled)) == ([2, 3, 4, 5, 5, 5], 2)
    stats = json.loads(cluster.jitonce("stats", "--last", "--json").stdout)
    assert (stats["compiles"], stats["bypasses"], stats["hits"]) == (0, 2, 1)


def test_a_refusal_warns_once_and_only_where_numba_would_have_cached(cluster, numba_python):
    script = cluster.work / "job.py"
    for marked in (False, True):
        script.write_text(READS_A_FILE.format(marked=marked))
        warnings = cluster.run(numba_python, script).warnings
        assert ["size may read a file" in warning for warning in warnings] == [True] * marked
    assert cluster.entry_files() == []


def test_an_entry_holds_none_of_the_data_that_object_mode_reaches(cluster, numba_python):
    cluster.run(numba_python, WORKLOADS / "numba/twice/objmode_big_table.py", 1)
    assert [path.stat().st_size < 50_000 for path in cluster.entry_files()] == [True]  # the table has 1.6 MB


def test_a_setting_that_dumps_the_code_gets_a_compile(cluster, numba_python):
    script = "import numba; numba.njit(lambda x: x + 1)(1)"
    cluster.run(numba_python, "-c", script)
    assert "ASSEMBLY" in cluster.run(numba_python, "-c", script, env={"NUMBA_DUMP_ASSEMBLY": 1}).stdout
