"""A run, as DAG code sees it."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pendulum

from rayflow.model.dialects import DIALECTS
from rayflow.model.records import RunRecord
from rayflow.model.requests import FindRuns, GetTasks
from rayflow.model.states import RunState, RunType
from rayflow.sdk import channel
from rayflow.sdk.arguments import as_date, as_list
from rayflow.sdk.context import running_run
from rayflow.sdk.dated import Dated
from rayflow.sdk.exceptions import DagNotFound
from rayflow.sdk.orm import with_columns
from rayflow.sdk.states import DagRunType, read_run_type
from rayflow.sdk.task_instance import TaskInstance
from rayflow.sdk.timezone import convert_to_utc, plain_utc
from rayflow.sdk.xcom import as_tuple

if TYPE_CHECKING:
    from rayflow.sdk.dag import DAG

_INSTANT = timedelta(microseconds=1)


@with_columns("id dag_id run_id run_type state execution_date logical_date external_trigger")
class DagRun(Dated):
    """`dag_run` in a task's context. A run of another DAG has its records, but not its code."""

    record: RunRecord

    def __init__(self, dag: DAG | None, record: RunRecord) -> None:
        self._dag = dag
        self.record = record
        self.dialect = dag.dialect if dag else DIALECTS[record.airflow_version]
        self.dag_id = record.key.dag_id
        self.run_id = record.key.run_id
        is_dataset_run = record.run_type is RunType.ASSET_TRIGGERED and self.dialect.asset_run_has_date
        self.run_type = DagRunType.DATASET_TRIGGERED if is_dataset_run else DagRunType(record.run_type)
        self.state = record.state
        self.clear_number = record.clear_number
        self.partition_key = record.partition_key
        self.external_trigger = record.run_type is RunType.MANUAL
        self.is_backfill = record.run_type is RunType.BACKFILL
        self.logical_date = self.execution_date = convert_to_utc(record.logical_date)
        self.data_interval_start = convert_to_utc(record.data_interval_start)
        self.data_interval_end = convert_to_utc(record.data_interval_end)

    @classmethod
    def find(
        cls,
        dag_id: str | Iterable[str] | None = None,
        run_id: str | Iterable[str] | None = None,
        execution_date: Any = None,
        state: str | None = None,
        external_trigger: bool | None = None,
        no_backfills: bool = False,
        run_type: str | None = None,
        session: object = None,
        execution_start_date: datetime | None = None,
        execution_end_date: datetime | None = None,
        *,
        logical_date: Any = None,
        logical_start_date: datetime | None = None,
        logical_end_date: datetime | None = None,
    ) -> list[DagRun]:
        """The runs that match, in order of logical date."""
        types = [read_run_type(run_type)] if run_type else list(RunType)
        dates = logical_date if execution_date is None else execution_date
        request = FindRuns(
            dag_ids=as_tuple(dag_id or None, str),
            run_ids=as_tuple(run_id, str),
            logical_dates=None if dates is None else tuple(filter(None, map(_instant, as_list(dates)))),
            states=(RunState(state),) if state else None,
            run_types=tuple(
                kind
                for kind in types
                if external_trigger in (None, kind is RunType.MANUAL)
                and not (no_backfills and kind is RunType.BACKFILL)
            ),
            since=_instant(execution_start_date or logical_start_date),
            until=_instant(execution_end_date or logical_end_date),
        )
        dag = run.dag if (run := running_run()) else None
        return [cls(dag if dag and dag.dag_id == r.key.dag_id else None, r) for r in channel.ask(request)]

    @staticmethod
    def generate_run_id(run_type: str, execution_date: datetime | None = None, **when: Any) -> str:
        return DagRunType(run_type).generate_run_id(
            execution_date or when.get("logical_date") or when["run_after"]
        )

    @property
    def dag(self) -> DAG:
        if self._dag is None:
            raise DagNotFound(f"the code of DAG {self.dag_id!r} is not loaded in this task, only its records")
        return self._dag

    def __repr__(self) -> str:
        return f"<DagRun {self.dag_id} {self.run_id}>"

    @cached_property
    def conf(self) -> dict[str, Any]:
        return copy.deepcopy(self.record.conf)

    @property
    def run_after(self) -> pendulum.DateTime:
        return convert_to_utc(self.record.run_after)

    @property
    def partition_date(self) -> pendulum.DateTime | None:
        if self.partition_key is None or self._dag is None:
            return None
        from rayflow.sdk.timetables.partitioned import partition_date

        return partition_date(self._dag.timetable, self.partition_key)

    @property
    def queued_at(self) -> pendulum.DateTime | None:
        return convert_to_utc(self.record.queued_at)

    def get_dag(self) -> DAG:
        return self.dag

    def get_state(self) -> str:
        return self.state

    def get_previous_dagrun(self, state: str | None = None, session: object = None) -> DagRun | None:
        """The run with the latest logical date before this one's, or the latest in `state`."""
        return self._previous(states=(RunState(state),) if state else None)

    def get_previous_scheduled_dagrun(self, session: object = None) -> DagRun | None:
        return self._previous(run_types=tuple(kind for kind in RunType if kind is not RunType.MANUAL))

    @cached_property
    def previous_success(self) -> DagRun | None:
        return self.get_previous_dagrun(RunState.SUCCESS)

    def _previous(self, **conditions: Any) -> DagRun | None:
        if (at := self.record.logical_date) is None:
            return None
        request = FindRuns(
            dag_ids=(self.dag_id,), until=at - _INSTANT, dated=True, newest_first=True, limit=1, **conditions
        )
        return next((DagRun(self._dag, record) for record in channel.ask(request)), None)

    def get_task_instances(
        self, state: str | Iterable[str | None] | None = None, session: object = None
    ) -> list[TaskInstance]:
        """The run's task instances as they are now, or those in one of the given states."""
        states = {state} if isinstance(state, str) else set(state or ())
        return [instance for instance in self._instances(None) if not states or instance.state in states]

    def get_task_instance(
        self, task_id: str, session: object = None, *, map_index: int = -1
    ) -> TaskInstance | None:
        return next(
            (found for found in self._instances(as_tuple(task_id, str)) if found.map_index == map_index), None
        )

    def _instances(self, task_ids: tuple[str, ...] | None) -> list[TaskInstance]:
        records = channel.ask(GetTasks(self.record.key, task_ids))
        tasks = self._dag.task_dict if self._dag else {}
        return [TaskInstance(tasks.get(record.key.task_id), self, record) for record in records]


def _instant(value: object) -> datetime | None:
    return plain_utc(as_date("the date", value))
