"""What the engine has decided since the last flush."""

import itertools
from typing import Any

from msgspec.structs import replace

from rayflow.engine.clock import Clock
from rayflow.engine.state import Instance
from rayflow.model.dags import DagRecord
from rayflow.model.events import Changes, Stop
from rayflow.model.jobs import Job
from rayflow.model.keys import UNMAPPED, RunKey, TaskKey
from rayflow.model.records import (
    DagDropped,
    Delivery,
    LaunchRecord,
    Record,
    RunRecord,
    TaskDropped,
    TaskRecord,
    Transition,
    TryRecord,
)
from rayflow.model.states import TaskState
from rayflow.model.values import XCom


class Journal:
    """Keeps only the last state of each row, and every other record in order."""

    def __init__(self, clock: Clock, generation: int) -> None:
        self._clock = clock
        self._job_ids = itertools.count((generation << 32) + 1)
        self._reset()

    def _reset(self) -> None:
        self.runs: dict[RunKey, RunRecord] = {}
        self.tasks: dict[TaskKey, TaskRecord] = {}
        self.launches: dict[int, LaunchRecord] = {}
        self.dags: dict[str, DagRecord] = {}
        self.dropped_dags: set[str] = set()
        self.ended: dict[RunKey, list[TaskRecord]] = {}
        """All rows of each finished run that the database does not yet have as it is."""
        self._drops: list[Record] = []
        self.history: list[Record] = []
        self.jobs: dict[int, Job] = {}
        self.stops: list[Stop] = []

    def new_job_id(self) -> int:
        return next(self._job_ids)

    def move_run(self, run: RunRecord) -> None:
        key = run.key
        self.runs[key] = run
        self.history.append(
            Transition(self._clock.now, key.dag_id, key.run_id, None, UNMAPPED, 0, run.state, run.cause)
        )

    def move(self, instance: Instance, state: TaskState, cause: str, **fields: Any) -> None:
        instance.record = replace(instance.record, state=state, cause=cause, **fields)
        self.move_task(instance.record)

    def move_task(self, task: TaskRecord) -> None:
        key = task.key
        self.tasks[key] = task
        self.history.append(
            Transition(
                self._clock.now,
                key.dag_id,
                key.run_id,
                key.task_id,
                key.map_index,
                task.try_number,
                task.state,
                task.cause,
            )
        )

    def stop_trigger(self, job_id: int, cause: str) -> None:
        if self.jobs.pop(job_id, None) is None:
            self.stops.append(Stop(job_id, cause))

    def drop_task(self, key: TaskKey) -> None:
        self.tasks.pop(key, None)
        self._drops.append(TaskDropped(key))

    def drop_dag(self, dag_id: str) -> None:
        tables: list[dict[Any, Any]] = [self.runs, self.tasks, self.ended]
        for table in tables:
            for key in [key for key in table if key.dag_id == dag_id]:
                del table[key]
        self.launches = {job_id: one for job_id, one in self.launches.items() if one.key.dag_id != dag_id}
        self.history = [record for record in self.history if _dag_of(record) != dag_id]
        self.dags.pop(dag_id, None)
        self.dropped_dags.add(dag_id)
        self._drops.append(DagDropped(dag_id))

    def take(self) -> Changes:
        records = [*self._drops, *self.runs.values(), *self.tasks.values(), *self.launches.values()]
        records += [*self.dags.values(), *self.history]
        changes = Changes(records, list(self.jobs.values()), self.stops)
        self._reset()
        return changes


def _dag_of(record: Record) -> str | None:
    match record:
        case Transition() | Delivery():
            return record.dag_id
        case TryRecord():
            return record.key.dag_id
        case XCom():
            return record.task.dag_id
    return None
