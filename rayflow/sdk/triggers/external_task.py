"""Waits on other runs."""

from collections.abc import AsyncIterator, Collection
from datetime import datetime
from typing import Any

from rayflow.model.other_runs import status_of
from rayflow.model.requests import FindRuns
from rayflow.model.waits import Awaited, OtherRuns
from rayflow.sdk import channel
from rayflow.sdk.timezone import convert_to_utc, plain_utc
from rayflow.sdk.triggers.awaiting import in_thread, sleep
from rayflow.sdk.triggers.base import BaseTrigger, TriggerEvent

States = Collection[str | None] | None


class WorkflowTrigger(BaseTrigger):
    """Fires `{"status": "success"}`, `"failed"` or `"skipped"` as runs, or tasks of them, reach a state."""

    def __init__(
        self,
        external_dag_id: str,
        run_ids: Collection[str] | None = None,
        execution_dates: Collection[datetime] | None = None,
        logical_dates: Collection[datetime] | None = None,
        external_task_ids: Collection[str] | None = None,
        external_task_group_id: str | None = None,
        failed_states: States = None,
        skipped_states: States = None,
        allowed_states: States = None,
        poke_interval: float = 2.0,
        soft_fail: bool = False,
        **kwargs: Any,
    ) -> None:
        self.external_dag_id = external_dag_id
        self.run_ids = run_ids
        self.logical_dates = logical_dates or execution_dates
        self.external_task_ids = external_task_ids
        self.external_task_group_id = external_task_group_id
        self.failed_states = failed_states
        self.skipped_states = skipped_states
        self.allowed_states = allowed_states
        self.poke_interval = poke_interval
        self.soft_fail = soft_fail

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.WorkflowTrigger", self._arguments(WorkflowTrigger)

    def condition(self) -> OtherRuns:
        return OtherRuns(
            dag_id=str(self.external_dag_id),
            run_ids=_texts(self.run_ids),
            logical_dates=tuple(plain_utc(convert_to_utc(date)) for date in self.logical_dates or ()),
            task_ids=_texts(self.external_task_ids),
            group_id=self.external_task_group_id and str(self.external_task_group_id),
            allowed=_texts(self.allowed_states or ["success"]),
            failed=_texts(self.failed_states),
            skipped=_texts(self.skipped_states),
        )

    def held_by_engine(self) -> Awaited | None:
        return self.condition() if type(self).run is WorkflowTrigger.run else None

    async def run(self) -> AsyncIterator[TriggerEvent]:
        yield TriggerEvent({"status": await _await_status(self.condition(), self.poke_interval)})


class DagStateTrigger(BaseTrigger):
    """Fires once all of the runs are in one of `states`, with its path, its arguments and their states."""

    def __init__(
        self,
        dag_id: str,
        states: Collection[str],
        run_ids: Collection[str] | None = None,
        execution_dates: Collection[datetime] | None = None,
        poll_interval: float = 5.0,
    ) -> None:
        self.dag_id = dag_id
        self.states = states
        self.run_ids = run_ids
        self.execution_dates = execution_dates
        self.poll_interval = poll_interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.DagStateTrigger", self._arguments(DagStateTrigger)

    async def run(self) -> AsyncIterator[TriggerEvent]:
        same = WorkflowTrigger(self.dag_id, self.run_ids, self.execution_dates, allowed_states=self.states)
        await _await_status(same.condition(), self.poll_interval)
        request = FindRuns(dag_ids=(self.dag_id,), run_ids=_texts(self.run_ids))
        states = {run.key.run_id: str(run.state) for run in await in_thread(channel.ask, request)}
        classpath, arguments = self.serialize()
        yield TriggerEvent((classpath, arguments | states))


async def _await_status(condition: OtherRuns, interval: float) -> str:
    while not (status := await in_thread(status_of, condition, channel.ask)):
        await sleep(interval)
    return status


def _texts(names: States) -> tuple[Any, ...]:
    return tuple(name and str.__str__(name) for name in names or ())
