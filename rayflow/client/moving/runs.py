"""Airflow's rows of runs and task instances, as rayflow's records."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from rayflow.client.moving.pickles import is_pickle, plain_data
from rayflow.client.moving.report import Report
from rayflow.client.moving.staging import StagedDag
from rayflow.client.moving.xcoms import to_value
from rayflow.model.assets import AssetEvent
from rayflow.model.dialects import AirflowVersion
from rayflow.model.imports import IMPORTED, IMPORTED_UNFINISHED, PastRun
from rayflow.model.keys import RunKey, TaskKey
from rayflow.model.records import RunRecord, TaskRecord, TryRecord
from rayflow.model.schedule import Interval, ScheduledRun
from rayflow.model.states import FINISHED_RUN_STATES, FINISHED_TASK_STATES, RunState, RunType, TaskState
from rayflow.model.values import MAP_ITEMS, RETURN_VALUE, Value, XCom
from rayflow.sdk import values
from rayflow.sdk.assets import normal_uri
from rayflow.sdk.operators.branch import SKIP_KEY
from rayflow.store.airflow.history import Details

_RUN_TYPES = {str(kind): kind for kind in RunType} | {"dataset_triggered": RunType.ASSET_TRIGGERED}
_TASK_STATES = {str(state): state for state in FINISHED_TASK_STATES}
_RAN = (TaskState.SUCCESS, TaskState.FAILED, TaskState.SKIPPED)
_Place = tuple[str, str, int]


def has_ended(row: Any) -> bool:
    return row.state in FINISHED_RUN_STATES


def as_tick(row: Any) -> ScheduledRun:
    """A run that a timetable made. One of Airflow 2.1 or earlier has no interval, nor has a partition's."""
    date = row.logical_date or row.run_after
    interval = Interval(row.data_interval_start or date, row.data_interval_end or date)
    return ScheduledRun(row.run_after or interval.end, interval, partition_key=row.partition_key)


def task_state(state: str | None) -> TaskState | None:
    """A task that has not ended waits to be judged anew."""
    return _TASK_STATES.get(state or "")


def as_ours(event: AssetEvent) -> AssetEvent:
    key = replace(event.asset.key, name=normal_uri(event.asset.key.name))
    return replace(event, asset=replace(event.asset, key=key))


class Translator:
    """For the runs of one DAG. They get the version of it that is here now, so that they can be cleared."""

    def __init__(self, dag: StagedDag, version: AirflowVersion, report: Report) -> None:
        self._dag, self._version, self._report = dag, version, report
        self._below = defaultdict(list)
        for task in dag.spec.tasks:
            for above in task.upstream:
                self._below[above].append(task.task_id)

    def run(self, row: Any) -> RunRecord:
        """With no conf yet."""
        kind, ended = _RUN_TYPES.get(row.run_type, RunType.MANUAL), has_ended(row)
        by_timetable = kind in (RunType.SCHEDULED, RunType.BACKFILL)
        return RunRecord(
            key=RunKey(row.dag_id, row.run_id),
            version_id=self._dag.version_id,
            airflow_version=self._version,
            run_type=kind,
            state=RunState(row.state) if ended else RunState.FAILED,
            run_after=as_tick(row).run_after if by_timetable else row.run_after or row.logical_date,
            logical_date=row.logical_date,
            data_interval_start=row.data_interval_start or row.logical_date,
            data_interval_end=row.data_interval_end or row.logical_date,
            queued_at=row.queued_at,
            start_date=row.start_date,
            end_date=row.end_date or row.start_date or row.logical_date or row.run_after,
            clear_number=row.clear_number or 0,
            cause=IMPORTED if ended else IMPORTED_UNFINISHED,
            partition_key=row.partition_key,
        )

    def whole(self, rows: Sequence[Any], details: Details) -> list[PastRun]:
        dag_id = self._dag.spec.dag_id
        runs = {row.run_id: PastRun(replace(self.run(row), conf=self._conf(row))) for row in rows}
        lengths = {row[:3]: row.length for row in details.lengths}
        rendered = {row[:3]: row.rendered_fields for row in details.rendered}
        xcoms = self._xcoms(details.xcoms)
        for row in details.tasks:
            if (past := runs.get(row[0])) is not None:
                place = row[:3]
                key = TaskKey(dag_id, *place)
                self._add_task(past, key, row, xcoms.get(place, {}), lengths.get(place), rendered.get(place))
        for run_id, task_id, index, state, number, start, end in details.earlier_tries:
            past, key = runs[run_id], TaskKey(dag_id, run_id, task_id, index)
            ended = task_state(state) or TaskState.FAILED
            past.tries.append(_try(past, key, number, ended, start, end, None))
        for run_id, task_id, index, text in details.task_notes:
            runs[run_id].notes += [(TaskKey(dag_id, run_id, task_id, index), text)] if text else []
        for run_id, text in details.run_notes:
            runs[run_id].notes += [(TaskKey(dag_id, run_id, ""), text)] if text else []
        for run_id, event_id in details.consumed:
            runs[run_id].consumed.append(event_id)
        return list(runs.values())

    def _add_task(
        self, past: PastRun, key: TaskKey, row: Any, own: dict[str, Value], length: int | None, rendered: Any
    ) -> None:
        given, number, most, start, end, label = row[3:]
        state, number = task_state(given), number or 0
        output = own.get(RETURN_VALUE)
        if length is not None and output is not None and not output.data.startswith(b"["):
            own |= _items(output)
        past.tasks.append(
            TaskRecord(
                key=key,
                state=state,
                try_number=number,
                max_tries=most,
                start_date=start if state else None,
                end_date=end if state else None,
                output_length=length,
                has_output=output is not None,
                skips=self._skips(key.task_id, own[SKIP_KEY]) if SKIP_KEY in own else (),
                cause=IMPORTED,
                map_label=label,
            )
        )
        if state:
            past.xcoms += [XCom(key, name, value) for name, value in own.items()]
        if number and start and state in _RAN:
            past.tries.append(_try(past, key, number, state, start, end, rendered))

    def _xcoms(self, rows: Sequence[Any]) -> dict[_Place, dict[str, Value]]:
        found: dict[_Place, dict[str, Value]] = defaultdict(dict)
        for run_id, task_id, index, key, stored in rows:
            try:
                found[run_id, task_id, index][key] = to_value(stored, self._dag.file)
            except ValueError as error:
                name = f"{self._dag.spec.dag_id} {run_id} {task_id} {key}"
                self._report.leave_out("XComs", str(error), name)
        return found

    def _conf(self, row: Any) -> dict[str, Any]:
        stored = row.conf
        try:
            if isinstance(stored, bytes) and is_pickle(stored):
                conf = values.as_json(plain_data(stored))
            else:
                conf = json.loads(stored) if isinstance(stored, str | bytes) and stored else stored
            if conf and not isinstance(conf, dict):
                raise ValueError("it is not a JSON object")
        except ValueError as error:
            self._report.leave_out("run confs", str(error), f"{row.dag_id} {row.run_id}")
            return {}
        return conf or {}

    def _skips(self, task_id: str, choice: Value) -> tuple[str, ...]:
        match values.to_plain(choice):
            case {"followed": [*followed]}:
                return tuple(below for below in self._below[task_id] if below not in followed)
            case {"skipped": [*skipped]}:
                return tuple(each for each in skipped if isinstance(each, str))
        return ()


def _try(
    past: PastRun, key: TaskKey, number: int, state: TaskState, start: Any, end: Any, rendered: Any
) -> TryRecord:
    return TryRecord(
        key=key,
        try_number=number,
        state=state,
        start_date=start,
        end_date=end or start or past.run.run_after,
        cause=IMPORTED,
        rendered=rendered or "",
    )


def _items(output: Value) -> dict[str, Value]:
    """What tasks are mapped over, for an output that is not a plain list."""
    match json.loads(output.data):
        case {"__rayflow__": "tuple", "value": items}:
            return {MAP_ITEMS: Value(output.codec, json.dumps(items).encode())}
        case dict(fields) if "__rayflow__" not in fields:
            pairs = [{"__rayflow__": "tuple", "value": pair} for pair in fields.items()]
            return {MAP_ITEMS: Value(output.codec, json.dumps(pairs).encode())}
    return {}
