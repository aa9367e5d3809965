import httpx
import pytest

from benchmarks.processes import BenchmarkError
from benchmarks.yours import time_run


def server(*states):
    """Answers the trigger with the first state, and each look with the next."""
    answers = iter(states)
    transport = httpx.MockTransport(lambda request: httpx.Response(200, json={"state": next(answers)}))
    return httpx.Client(base_url="http://server.invalid", transport=transport)


def test_only_a_run_that_succeeds_is_timed():
    assert time_run(server("queued", "running", "success"), "etl") >= 0.02
    with pytest.raises(BenchmarkError, match="failed"):
        time_run(server("queued", "failed"), "etl")
