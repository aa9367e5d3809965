"""The leading scheduler's own metrics. Its loop only leaves notes, and another thread counts them."""

import collections
from collections import deque
from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from rayflow.model.records import Record, RunRecord, TryRecord
from rayflow.model.states import FINISHED_RUN_STATES, TaskState

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Figures:
    def __init__(self) -> None:
        self.commits: deque[tuple[float, Sequence[Record]]] = deque()
        """Each with the seconds that it took."""
        self.lags: deque[float] = deque()
        self._registry = registry = CollectorRegistry()
        self._commit = Histogram(
            "rayflow_commit_seconds", "How long a commit takes.", registry=registry, buckets=_BUCKETS
        )
        self._lag = Histogram(
            "rayflow_scheduler_lag_seconds",
            "From waking the scheduler until it has acted.",
            registry=registry,
            buckets=_BUCKETS,
        )
        self._tries = Counter("rayflow_tries", "Tries that have ended.", ["state"], registry=registry)
        self._runs = Counter("rayflow_ended_runs", "Runs that have ended.", ["state"], registry=registry)
        self.nodes = Gauge("rayflow_nodes", "Live Ray nodes.", registry=registry)
        # A series that is missing until its first failure would hide that one from `rate`.
        for state in (TaskState.SUCCESS, TaskState.FAILED, TaskState.SKIPPED):
            self._tries.labels(state)
        for run_state in FINISHED_RUN_STATES:
            self._runs.labels(run_state)

    def text(self) -> str:
        """In Prometheus's format."""
        while self.lags:
            self._lag.observe(self.lags.popleft())
        tries = collections.Counter[str]()
        while self.commits:
            seconds, records = self.commits.popleft()
            self._commit.observe(seconds)
            tries.update(one.state for one in records if type(one) is TryRecord)
            for state in (one.state for one in records if type(one) is RunRecord):
                if state in FINISHED_RUN_STATES:
                    self._runs.labels(state).inc()
        for name, count in tries.items():
            self._tries.labels(name).inc(count)
        return generate_latest(self._registry).decode()
