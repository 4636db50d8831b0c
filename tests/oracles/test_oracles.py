"""A sample of each oracle. `make test-upstream` and `make test-generated` run the whole of them."""

from oracles import generated, upstream
from oracles.generator import USES, generate


def test_numbas_own_tests_end_the_same_plain_cold_and_warm(cluster, numba_python):
    names = [case.name for case in upstream.cases() if case.in_sample]
    faults, counts = upstream.check(cluster, numba_python, names)
    assert not faults, "\n".join(faults)
    assert counts["passed plain"] >= 200
    assert upstream.has_loaded(counts), counts


def test_generated_programs_see_a_change_and_load_without_one(cluster, numba_python):
    programs = generate(seed=0, count=len(USES))[::2]  # every second place of use
    faults, counts = generated.check(cluster, numba_python, programs)
    assert not faults, "\n".join(faults)
    assert counts["showed the change"] > 0.8 * len(programs)
    assert counts["loaded when unchanged"] > 0.4 * len(programs)
