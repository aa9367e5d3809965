"""The real engine and journal, with the workers stubbed out: each task succeeds as soon as it is sent."""

import os
import time
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.processes import BenchmarkError
from rayflow.client.submission import manual_run
from rayflow.loader import ship_dag
from rayflow.model.dispatch import Adoption, Orders, Result
from rayflow.model.events import JobEnded
from rayflow.model.jobs import Ending, Job, Outcome
from rayflow.model.leader import Holder
from rayflow.sdk.dag import DAG
from rayflow.services.callers import Callers
from rayflow.services.term import CheckCommands, Term
from rayflow.store import Store
from rayflow.worker.collector import collect_seldom

_SLOTS = 100 * 32
"""Those of a hundred nodes."""


class _Stub:
    def __init__(self) -> None:
        self.sent: list[Job] = []

    def adopt(self, generation: int) -> Adoption:
        return Adoption(frozenset(), frozenset(), _SLOTS)

    def obey(self, orders: Orders) -> None:
        self.sent += orders.jobs

    def results(self) -> list[Result]:
        now = datetime.now(UTC)
        outcome = Outcome(ending=Ending.SUCCESS, started_at=now, ended_at=now, rendered='{"op_args":[1]}')
        jobs, self.sent = self.sent, []
        return [Result(JobEnded(job.job_id, outcome, "stub")) for job in jobs]


def run_stubbed(store: Store, dag: DAG, run_ids: list[str]) -> float:
    """The seconds from the first dispatch until the last success is committed. No scheduler may lead."""
    store.code.put(shipment := ship_dag(dag))
    commands = [manual_run(shipment.versions[0], run_id=run_id) for run_id in run_ids]
    for command in commands:
        store.commands.add(command)
    generation, stub = store.leader.claim(Holder("stubbed", "here", os.getpid()), lease=3600), _Stub()
    assert generation is not None
    collect_seldom()  # As the scheduler does.
    term = Term(
        store, stub, generation, callers=Callers(Path()), parallelism=None, longest_silence=0, always_on=True
    )
    term.step([CheckCommands()])
    started = time.perf_counter()
    while stub.sent:
        term.step([*stub.results()])
    seconds = time.perf_counter() - started
    store.leader.release(generation)
    if any(store.runs.get(command.key).state != "success" for command in commands):
        raise BenchmarkError(f"the stubbed runs of {dag.dag_id} did not all succeed")
    return seconds
