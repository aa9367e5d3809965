"""A user's handle on one run."""

import asyncio
import contextlib
import functools
from collections.abc import Generator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

from rayflow.client.session import Session
from rayflow.model.commands import CancelRun
from rayflow.model.errors import NotFoundError, RayflowError
from rayflow.model.keys import UNMAPPED, RunKey, TaskKey
from rayflow.model.records import RunRecord, TaskRecord
from rayflow.model.requests import Ask, GetXComs
from rayflow.model.states import FINISHED_RUN_STATES, RunState, TaskState
from rayflow.model.values import RETURN_VALUE, Value


@dataclass(frozen=True)
class TaskResult:
    """A task instance as it stood when `Run.tasks` was read."""

    task_id: str
    map_index: int
    state: TaskState | None
    try_number: int
    start_date: datetime | None
    end_date: datetime | None
    cause: str
    """Why it is in this state."""
    stored_value: Value | None = field(repr=False)
    _blobs: Ask = field(repr=False, compare=False)

    @functools.cached_property
    def return_value(self) -> Any:
        from rayflow.sdk import values

        return self.stored_value and values.decode(self.stored_value, self._blobs)


class Run:
    """A run of a DAG. Attributes are read from the database as they are used. `await run` is `wait()`."""

    def __init__(self, session: Session, key: RunKey) -> None:
        self.session = session
        self.key = key
        self.dag_id = key.dag_id
        self.run_id = key.run_id

    def __repr__(self) -> str:
        return f"<Run {self.dag_id} {self.run_id}>"

    @property
    def record(self) -> RunRecord:
        record = self.session.store.runs.get(self.key)
        if record is None:
            raise NotFoundError(f'the DAG "{self.dag_id}" has no run "{self.run_id}"')
        return record

    @property
    def state(self) -> RunState:
        return self.record.state

    @property
    def logical_date(self) -> datetime | None:
        return self.record.logical_date

    @property
    def tasks(self) -> list[TaskResult]:
        """Every task instance, upstream tasks first."""
        store = self.session.store
        spec = store.code.version(self.record.version_id).spec
        place = {task.task_id: number for number, task in enumerate(spec.tasks)}
        records = store.runs.tasks(self.key)
        records.sort(key=lambda task: (place.get(task.key.task_id, len(place)), task.key.map_index))
        return self._with_values(records, None)

    def wait(self, timeout: float | None = None) -> Self:
        """Return once the run has ended, well or not. Raises `TimeoutError` after `timeout` seconds."""
        try:
            self.session.wait_for(lambda: self.state in FINISHED_RUN_STATES or None, timeout)
        except TimeoutError:
            raise TimeoutError(f"{self.dag_id} {self.run_id} has not ended after {timeout:g} s") from None
        return self

    def __await__(self) -> Generator[Any, None, Self]:
        async def wait() -> Self:
            # In short turns, so that a cancelled wait leaves no thread behind.
            while True:
                with contextlib.suppress(TimeoutError):
                    return await asyncio.to_thread(self.wait, 0.5)

        return wait().__await__()

    def result(self, task_id: str) -> Any:
        """What the task returned: `None` if it was skipped, and a list if it is mapped.

        Raises `RayflowError` if it has failed or has not ended.
        """
        tasks = self._with_values(self._instances(task_id), (task_id,))
        for task in tasks:
            if task.state not in (TaskState.SUCCESS, TaskState.SKIPPED, TaskState.REMOVED):
                why = f" ({task.cause})" if task.cause else ""
                raise RayflowError(
                    f'task "{task_id}" has no result: its state is {task.state or "none"}{why}'
                )
        if tasks[0].map_index == UNMAPPED:
            return tasks[0].return_value
        return [task.return_value for task in tasks if task.state is TaskState.SUCCESS]

    def logs(self, task_id: str, *, try_number: int | None = None, map_index: int | None = None) -> str:
        """The log of the task's last try, or of the given one; for a mapped task, of each instance."""
        chunks = (
            chunk
            for key, number in self.tries(task_id, try_number, map_index)
            for chunk in self.session.store.logs.read(key, number)
        )
        return b"".join(chunks).decode(errors="replace")

    def tries(self, task_id: str, try_number: int | None, map_index: int | None) -> list[tuple[TaskKey, int]]:
        """The tries that a user means by these numbers."""
        tasks = [task for task in self._instances(task_id) if map_index in (None, task.key.map_index)]
        if not tasks:
            raise NotFoundError(f'task "{task_id}" has no map index {map_index}')
        last = max(task.try_number for task in tasks)
        if try_number is not None and not 1 <= try_number <= last:
            raise NotFoundError(f'task "{task_id}" has no try {try_number}; it has had {last}')
        return [(task.key, try_number or task.try_number) for task in tasks]

    def cancel(self, cause: str = "cancelled") -> None:
        """Stop the run's tasks and fail it. Returns once that is recorded; `wait` until they are gone."""
        if self.state not in FINISHED_RUN_STATES:
            self.session.send(CancelRun(key=self.key, cause=cause))

    def _instances(self, task_id: str) -> list[TaskRecord]:
        records = self.session.store.runs.tasks(self.key, (task_id,))
        if not records:
            raise NotFoundError(
                f'the run "{self.record.key.run_id}" of "{self.dag_id}" has no task "{task_id}"'
            )
        return sorted(records, key=lambda task: task.key.map_index)

    def _with_values(self, records: list[TaskRecord], task_ids: tuple[str, ...] | None) -> list[TaskResult]:
        xcoms = self.session.store.runs.xcoms(GetXComs(self.key, task_ids, RETURN_VALUE))
        returned = {xcom.task: xcom.value for xcom in xcoms}
        return [
            TaskResult(
                task.key.task_id,
                task.key.map_index,
                task.state,
                task.try_number,
                task.start_date,
                task.end_date,
                task.cause,
                returned.get(task.key),
                lambda request: self.session.blobs(request),
            )
            for task in records
        ]
