"""Questions about runs."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, Table, bindparam, func, select, tuple_

from rayflow.model.keys import RunKey, TaskKey
from rayflow.model.records import (
    Callback,
    CallRecord,
    LaunchRecord,
    RunRecord,
    TaskRecord,
    Transition,
    TryRecord,
    run_order,
)
from rayflow.model.requests import FindRuns, GetXComs
from rayflow.model.states import TaskState
from rayflow.model.values import MAP_ITEMS, Value, XCom
from rayflow.model.waits import WaitRecord
from rayflow.store.database import Database
from rayflow.store.rows import records_of
from rayflow.store.tables import (
    LAUNCH_IS_OPEN,
    RUN_IS_ACTIVE,
    call,
    dag_run,
    launch,
    task_instance,
    task_try,
    transition,
    wait,
    xcom,
)
from rayflow.store.values import ValueShelf, value_of
from rayflow.store.waits import waits_of

_ONE_RUN = select(dag_run).where(*(column == bindparam(column.name) for column in dag_run.primary_key))
_DATE = func.coalesce(dag_run.c.logical_date, dag_run.c.run_after)


class Runs:
    """Lists are in order of task id and map index, as Python sorts them, whatever the database's locale."""

    def __init__(self, database: Database, shelf: ValueShelf) -> None:
        self._fetch = database.fetch
        self._cipher = database.cipher
        self._shelf = shelf
        self._cipher = database.cipher

    def get(self, key: RunKey) -> RunRecord | None:
        rows = self._fetch(_ONE_RUN, dag_id=key.dag_id, run_id=key.run_id)
        return next(iter(records_of(RunRecord, rows)), None)

    def find(self, request: FindRuns) -> list[RunRecord]:
        query, run = select(dag_run), dag_run.c
        for column, wanted in (
            (run.dag_id, request.dag_ids),
            (run.run_id, request.run_ids),
            (run.logical_date, request.logical_dates),
            (run.state, request.states),
            (run.run_type, request.run_types),
        ):
            if wanted is not None:
                query = query.where(column.in_(set(wanted)))
        # Runs with and without a logical date are read apart, so that an index serves each order.
        found = self._first(query.where(run.logical_date.is_not(None)), run.logical_date, request)
        if not request.dated and request.logical_dates is None:
            found += self._first(query.where(run.logical_date.is_(None)), run.run_after, request)
        return sorted(found, key=run_order, reverse=request.newest_first)[: request.limit]

    def _first(self, query: Select[Any], date: ColumnElement[Any], request: FindRuns) -> list[RunRecord]:
        if request.since is not None:
            query = query.where(date >= request.since)
        if request.until is not None:
            query = query.where(date <= request.until)
        if request.limit is not None:
            order = [key.desc() if request.newest_first else key for key in (date, dag_run.c.run_after)]
            query = query.order_by(*order).limit(request.limit)
        return records_of(RunRecord, self._fetch(query))

    def open_launches(self) -> list[LaunchRecord]:
        return records_of(LaunchRecord, self._fetch(select(launch).where(LAUNCH_IS_OPEN)))

    def questions(self) -> list[WaitRecord]:
        """The waits for a person's answer."""
        found = waits_of(self._fetch(select(wait).where(wait.c.asks_a_person)), self._cipher)
        return sorted((one for one in found if one.wakeup is None), key=lambda one: one.key)

    def ready_counts(self) -> list[tuple[str, str, int]]:
        """How many instances wait for a slot, by version and task."""
        task = task_instance.c
        active = select(dag_run.c.dag_id, dag_run.c.run_id, dag_run.c.version_id).where(RUN_IS_ACTIVE)
        versions = {(dag_id, run_id): version_id for dag_id, run_id, version_id in self._fetch(active)}
        in_active = tuple_(task.dag_id, task.run_id).in_(active.with_only_columns(*dag_run.primary_key))
        group = task.dag_id, task.run_id, task.task_id
        query = (
            select(*group, func.count()).where(in_active, task.state == TaskState.SCHEDULED).group_by(*group)
        )
        return [(versions[row[:2]], row.task_id, row[3]) for row in self._fetch(query) if row[:2] in versions]

    def of_job(self, job_id: int) -> RunRecord | None:
        """The run of a launch or a callback that has not ended."""
        for row in self._fetch(select(launch).where(launch.c.job_id == job_id, LAUNCH_IS_OPEN)):
            return self.get(RunKey(row.dag_id, row.run_id))
        calls = records_of(CallRecord, self._fetch(select(call).where(call.c.job_id == job_id)))
        return next((one.question.run for one in calls if isinstance(one.question, Callback)), None)

    def tasks(self, key: RunKey, task_ids: Iterable[str] | None = None) -> list[TaskRecord]:
        query = _rows_of(task_instance, key)
        if task_ids is not None:
            query = query.where(task_instance.c.task_id.in_(list(task_ids)))
        return sorted(records_of(TaskRecord, self._fetch(query)), key=lambda task: task.key)

    def tries(self, key: RunKey) -> list[TryRecord]:
        tries = records_of(TryRecord, self._fetch(_rows_of(task_try, key)))
        return sorted(tries, key=lambda ended: (ended.key, ended.try_number))

    def counts(self, key: RunKey) -> dict[TaskState | None, int]:
        state = task_instance.c.state
        query = select(state, func.count()).where(_in_run(task_instance, key)).group_by(state)
        return {name and TaskState(name): count for name, count in self._fetch(query)}

    def transitions(self, key: RunKey, after: int = 0) -> list[tuple[int, Transition]]:
        """The run's history in order, each line with a number to pass as `after` next time."""
        columns = [transition.c[name] for name in ("id", *Transition.__struct_fields__)]
        query = select(*columns).where(_in_run(transition, key), transition.c.id > after)
        return [(row.id, Transition(*row[1:])) for row in self._fetch(query.order_by(transition.c.id))]

    def xcoms(self, request: GetXComs) -> list[XCom]:
        query = _with_prior_runs(request.run) if request.include_prior_dates else _rows_of(xcom, request.run)
        if request.task_ids is not None:
            query = query.where(xcom.c.task_id.in_(request.task_ids))
        if request.key is not None:
            query = query.where(xcom.c.key == request.key)
        else:
            query = query.where(xcom.c.key != MAP_ITEMS)
        if request.map_indexes is not None:
            # There may be more of them than SQLite takes parameters.
            indexes: Any = bindparam(None, list(request.map_indexes), expanding=True, literal_execute=True)
            query = query.where(xcom.c.map_index.in_(indexes))
        rows = sorted(self._fetch(query), key=lambda row: (row.task_id, row.map_index, row.key))
        if request.include_prior_dates:
            rows.sort(key=lambda row: (row.date, row.run_id == request.run.run_id, row.run_id), reverse=True)
        return [XCom(TaskKey(*row[:4]), request.key or row.key, self._value(row)) for row in rows]

    def _value(self, row: Row[Any]) -> Value:
        return value_of(row, self._shelf, self._cipher)


def _in_run(table: Table, key: RunKey) -> ColumnElement[bool]:
    return (table.c.dag_id == key.dag_id) & (table.c.run_id == key.run_id)


def _rows_of(table: Table, key: RunKey) -> Select[Any]:
    return select(table).where(_in_run(table, key))


def _with_prior_runs(key: RunKey) -> Select[Any]:
    own_date = select(_DATE).where(_in_run(dag_run, key)).correlate(None).scalar_subquery()
    return (
        select(xcom, _DATE.label("date"))
        .join(dag_run, (dag_run.c.dag_id == xcom.c.dag_id) & (dag_run.c.run_id == xcom.c.run_id))
        .where(dag_run.c.dag_id == key.dag_id, own_date >= _DATE)
    )
