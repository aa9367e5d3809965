"""Postgres refuses a commit of 1 GB, and the scheduler would send that one again for ever."""

from unittest import mock

import pytest

from rayflow.model.dispatch import Result
from rayflow.model.events import JobEnded
from rayflow.model.jobs import Ending, Outcome
from rayflow.model.values import Value
from rayflow.sdk import masking, values
from rayflow.services.scheduler import Scheduler


def test_large_results_are_spread_over_commits():
    scheduler = Scheduler(*[mock.Mock()] * 4, callers=None, parallelism=None, longest_silence=0)
    outcome = Outcome(ending=Ending.SUCCESS, xcoms={"key": Value("json", bytes(30 << 20))})
    for job_id in range(7):
        scheduler.post(Result(JobEnded(job_id, outcome)))
    assert [len(scheduler._drain()) for _ in range(4)] == [3, 3, 1, 0]


def test_a_huge_value_that_holds_a_secret_is_refused(monkeypatch):
    monkeypatch.setattr(masking, "_known", frozenset({"hunter22"}))
    assert values.encode("x" * (33 << 20)).secrets == ()
    with pytest.raises(ValueError, match="holds a secret and takes 34,603,018 bytes"):
        values.encode("hunter22" + "x" * (33 << 20))
