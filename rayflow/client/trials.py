"""Trying one task in this process. It reads the values of a real run, and records nothing."""

import contextlib
import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from rayflow.client.dates import to_utc
from rayflow.client.runs import find_run
from rayflow.client.session import Session
from rayflow.client.tasks import matching
from rayflow.model.entries import CacheScope, DropEntries, Entry, GetEntry, PutEntry, Scope
from rayflow.model.errors import NotFoundError, RayflowError
from rayflow.model.jobs import Attempt, Outcome
from rayflow.model.keys import UNMAPPED, RunKey, TaskKey
from rayflow.model.records import RunRecord, TaskRecord
from rayflow.model.requests import GetItem, GetLength, GetXComs, PushXCom, Request
from rayflow.model.schedule import Custom
from rayflow.model.stand_in import stand_in_run
from rayflow.model.values import XCom
from rayflow.sdk.dag import DAG
from rayflow.sdk.masking import redact
from rayflow.sdk.specification import to_spec
from rayflow.sdk.timetables.base import to_run
from rayflow.sdk.timezone import convert_to_utc
from rayflow.services.answers import look_up
from rayflow.services.items import Items
from rayflow.timetables.manual import manual_interval
from rayflow.worker.attempt import render_task
from rayflow.worker.echo import copying_output
from rayflow.worker.failures import describe_failure
from rayflow.worker.logs import CappedLog
from rayflow.worker.whole_try import run_whole_try


class Trial:
    def __init__(
        self,
        session: Session,
        dag: DAG,
        task_id: str,
        run: str | None,
        map_index: int | None,
        params: Mapping[str, Any],
    ) -> None:
        """`run` is a run's id or a logical date, which need have no run. By default it is now."""
        spec = to_spec(dag)
        matching(dag.dag_id, dag.task_dict, [task_id], None)
        task = next(task for task in spec.tasks if task.task_id == task_id)
        if task.expand is not None and map_index is None:
            raise RayflowError(f'task "{task_id}" is mapped; choose one of its instances with --map-index')
        dag.task_dict[task_id].params.update(params)
        self._store, self._dag = session.store, dag
        record = _run_for(session, dag, run or datetime.now(UTC).isoformat())
        key = TaskKey(dag.dag_id, record.key.run_id, task_id, UNMAPPED if map_index is None else map_index)
        self._attempt = Attempt(
            run=record, task=TaskRecord(key=key, try_number=1), timeout=task.execution_timeout
        )
        self._items = Items(session.store)
        self._pushed: dict[str, XCom] = {}
        self._entries: dict[tuple[Scope, str | None], Entry | None] = {}
        """What it has done to the state stores. A key of `None` stands for a whole scope that it cleared."""

    def run(self) -> Outcome:
        """Whatever its upstream tasks have done, with no retry."""
        with copying_output(CappedLog(0)):
            return run_whole_try(self._dag, self._attempt, self._answer)

    def render(self) -> dict[str, Any]:
        try:
            fields: dict[str, Any] = json.loads(render_task(self._dag, self._attempt, self._answer))
        except Exception as error:
            task_id = self._attempt.task.key.task_id
            raise RayflowError(
                f'task "{task_id}" does not render: {redact(describe_failure(error)[0])}'
            ) from None
        return {name: redact(value, name) for name, value in fields.items()}

    def _answer(self, request: Request[Any], /) -> Any:
        own = self._attempt.task.key
        match request:
            case PushXCom():
                self._pushed[request.key] = XCom(own, request.key, request.value)
                return None
            case GetXComs() if request.task_ids == (own.task_id,) and request.key in self._pushed:
                return [self._pushed[request.key]]
            case GetItem() | GetLength():
                return self._items.answer(request)
            case PutEntry(scope, key, value):
                self._entries[scope, key] = Entry(value, datetime.now(UTC))
                return None
            case DropEntries(scope, key):
                if key is None:
                    self._entries = {at: one for at, one in self._entries.items() if at[0] != scope}
                self._entries[scope, key] = None
                return None
            case GetEntry(scope, key) if isinstance(scope, CacheScope) or (
                self._entries.keys() & {(scope, key), (scope, None)}
            ):
                return self._entries.get((scope, key))
        return look_up(self._store, request)


def _run_for(session: Session, dag: DAG, name: str) -> RunRecord:
    with contextlib.suppress(NotFoundError):
        return find_run(session, dag.dag_id, name).record
    try:
        moment = to_utc(name)
    except RayflowError as error:
        raise NotFoundError(f'the DAG "{dag.dag_id}" has no run with that id, and {error}') from None
    timetable = dag.schedule_as_data().timetable
    if isinstance(timetable, Custom):
        own = dag.timetable.infer_manual_data_interval(run_after=convert_to_utc(moment))
        interval = to_run(moment, own).interval
    else:
        interval = manual_interval(timetable, moment)
    key = RunKey(dag.dag_id, f"test__{moment.isoformat()}")
    return replace(stand_in_run(key, dag.airflow_version, moment, interval), start_date=datetime.now(UTC))
