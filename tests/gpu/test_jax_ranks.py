import environments
import pytest
from harness import WORKLOADS

RANK = WORKLOADS / "gpu/jax_ranks.py"
BOTH_COMPILE, BOTH_LOAD = ["compiled"] * 2, ["loaded"] * 2


@pytest.fixture(params=["ml", pytest.param("ml-oldest", marks=pytest.mark.long)])
def job(request, cluster, free_port):
    """Runs two ranks on new nodes, each with its own flags, and returns what each did."""
    python = environments.python(request.param)

    def run(*flags, late=None, **options):
        port, flags = free_port(), flags or ([], [])
        ranks = [
            cluster.start(*flags[i], python, RANK, port, i, *["late"] * (i == late), node=f"{port}-{i}", **options)
            for i in range(2)
        ]
        assert [rank.wait().warnings for rank in ranks] == [[], []]
        return [rank.stdout.rpartition("outcome: ")[2].strip() for rank in ranks]

    return run


def test_all_ranks_load_one_entry_or_all_compile_as_jax_would(cluster, job):
    assert job() == BOTH_COMPILE
    assert job() == BOTH_LOAD
    assert job([], ["--store", cluster.root / "empty"]) == BOTH_COMPILE


@pytest.mark.long
@pytest.mark.parametrize("odd", [0, 1])
def test_one_rank_that_cannot_load_makes_all_compile(cluster, job, odd):
    def job_with(*flags):
        return job(*[flags if rank == odd else [] for rank in range(2)], env={"JITONCE_MAX_WAIT": "3s"})

    assert job() == BOTH_COMPILE
    assert job_with("--mode=nocache") == BOTH_COMPILE
    assert job_with("--mode=bypass") == BOTH_COMPILE
    assert job(late=odd, env={"JITONCE_MAX_WAIT": "3s"}) == BOTH_COMPILE
    assert job() == BOTH_LOAD


@pytest.mark.parametrize("me", [0, 1])
def test_a_rank_that_never_votes_costs_a_minute_in_all(monkeypatch, me):
    """It may run without jitonce, or its hooks may have failed, and a job has hundreds of small computations."""
    from jitonce.hooks.jax import agreement

    class Coordinator(dict):
        seconds_waited = 0

        key_value_set = dict.setdefault

        def blocking_key_value_get(self, key, milliseconds):
            if key not in self:
                self.seconds_waited += milliseconds / 1000
                raise RuntimeError("DEADLINE_EXCEEDED")
            return self[key]

    monkeypatch.setattr(agreement.client, "call", lambda *_: {"seconds": "600"})
    monkeypatch.setattr(agreement.Agreement, "_vain_waits", 0)
    coordinator = Coordinator()
    assert not any(agreement.Agreement(coordinator, f"f{i}", me, [0, 1]).all_load(b"entry") for i in range(100))
    assert 30 < coordinator.seconds_waited < 60 + 100 * 0.1
