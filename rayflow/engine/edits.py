"""Clearing and marking. Each edits a run's rows, from which the run is then rebuilt as after a restart."""

from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import zip_longest
from typing import Any

from msgspec.structs import replace

from rayflow.engine import markers
from rayflow.engine.clock import later
from rayflow.engine.lengths import sources
from rayflow.engine.parts import Parts
from rayflow.engine.plan import Node, Plan
from rayflow.engine.results import result_of
from rayflow.engine.runs import Runs
from rayflow.engine.selection import to_clear, to_end, to_mark
from rayflow.engine.state import Run
from rayflow.model.commands import Choice
from rayflow.model.errors import NotFoundError, RayflowError
from rayflow.model.imports import IMPORTED_UNFINISHED
from rayflow.model.keys import UNMAPPED, RunKey, TaskKey
from rayflow.model.records import RunRecord, TaskRecord, TryRecord, XComsDropped
from rayflow.model.spec import Marker
from rayflow.model.states import (
    FINISHED_RUN_STATES,
    FINISHED_TASK_STATES,
    STARTED_TASK_STATES,
    RunState,
    TaskState,
)

_Rows = dict[TaskKey, TaskRecord]


class Edits:
    def __init__(self, parts: Parts, runs: Runs) -> None:
        self._clock, self._journal, self._archive, self._versions, _ = parts
        self._runs = runs

    def check(self, keys: Iterable[RunKey]) -> None:
        """So that a command on several runs is refused whole."""
        for key in keys:
            self._record(key)

    def clear(self, key: RunKey, choice: Choice, version_id: str | None = None, **fields: Any) -> None:
        """`fields` are set on the run, if it had ended."""
        self._clear_run(key, choice, version_id, fields)

    def clear_across_dags(self, key: RunKey, choice: Choice, version_id: str | None, **fields: Any) -> None:
        """A clear of whole runs, or of what is downstream, goes on through each `ExternalTaskMarker`."""
        found = self._clear_run(key, choice, version_id, fields)
        goes_on = choice.downstream or choice.tasks is None
        pending = deque((other, marker, marker.recursion_depth) for other, marker in found if goes_on)
        seen = set()
        while pending:
            other, marker, depth = pending.popleft()
            if depth > 0 and (other, marker.task_id) not in seen:
                seen.add((other, marker.task_id))
                below = Choice(tasks=((marker.task_id, None),), downstream=True, states=choice.states)
                pending += ((*more, depth - 1) for more in self._clear_run(other, below, None, fields))

    def _clear_run(
        self, key: RunKey, choice: Choice, version_id: str | None, fields: dict[str, Any]
    ) -> list[tuple[RunKey, Marker]]:
        record, rows = self._read(key)
        old = self._versions[record.version_id]
        plan = self._versions[version_id or record.version_id]
        chosen = to_clear(plan, list(rows.values()), choice, None if plan is old else old)
        if not chosen and choice != Choice():
            return []
        targets = list(markers.targets(self._archive, plan, record, chosen))
        self._clear(plan, old, rows, chosen)
        self._remove_strangers(plan, rows)
        record = replace(record, version_id=plan.version_id, airflow_version=plan.spec.airflow_version)
        self._runs.rebuild(self._reopened(record, plan, **fields), rows.values())
        return targets

    def carry_on(self, key: RunKey) -> None:
        """Open a run that Airflow left unfinished. The tasks that ended there stay as they are."""
        record = self._archive.run(key)
        if record is not None and record.cause == IMPORTED_UNFINISHED:
            plan, rows = self._versions[record.version_id], self._read(key)[1]
            self._remove_strangers(plan, rows)
            self._runs.rebuild(self._reopened(record, plan, clear_number=record.clear_number), rows.values())

    def _remove_strangers(self, plan: Plan, rows: _Rows) -> None:
        for row in [row for row in rows.values() if row.key.task_id not in plan.by_id]:
            if row.state is not TaskState.REMOVED:
                self._set(rows, row, TaskState.REMOVED, "the run's version of the DAG does not have it")

    def mark(self, key: RunKey, choice: Choice, state: TaskState, cause: str = "", **fields: Any) -> None:
        if state not in FINISHED_TASK_STATES:
            raise RayflowError(f"a task cannot be marked {state}; mark it success, failed or skipped")
        record, rows = self._read(key)
        plan = self._versions[record.version_id]
        marked, cleared = to_mark(plan, list(rows.values()), choice, state)
        for row in marked:
            self._set(rows, row, state, cause or f"it was marked {state}")
        self._clear(plan, plan, rows, cleared)
        ended = record.state in FINISHED_RUN_STATES
        if cleared or (marked and ended and any(row.state is None for row in rows.values())):
            self._runs.rebuild(self._reopened(record, plan, **fields), rows.values())
        elif marked and not ended:
            self._runs.rebuild(record, rows.values())
        elif marked:
            run = Run(record, plan, {})
            run.fill(rows.values())
            run.count_all()
            self._amend(record, rows, *result_of(run))

    def end_run(self, key: RunKey, state: RunState) -> None:
        if state not in FINISHED_RUN_STATES:
            raise RayflowError(f"a run cannot be marked {state}; mark it success or failed, or clear it")
        record, rows = self._read(key)
        cause = f"the run was marked {state}"
        for row, task_state in to_end(list(rows.values()), state):
            self._set(rows, row, task_state, cause)
        record = replace(record, cancelled=True, ends_as=state, cause=cause)
        if record.state in FINISHED_RUN_STATES:
            self._amend(record, rows, state, cause)
        else:
            self._runs.rebuild(record, rows.values())

    def _record(self, key: RunKey) -> RunRecord:
        run = self._runs.get(key)
        record = run.record if run else self._archive.run(key)
        if record is None:
            raise NotFoundError(f'the DAG "{key.dag_id}" has no run "{key.run_id}"')
        return record

    def _read(self, key: RunKey) -> tuple[RunRecord, _Rows]:
        record, run = self._record(key), self._runs.get(key)
        rows = run.rows() if run else self._archive.tasks(key)
        return record, {row.key: row for row in rows}

    def _amend(self, record: RunRecord, rows: _Rows, state: RunState, cause: str) -> None:
        """Change a run that stays ended."""
        self._journal.move_run(replace(record, state=state, cause=cause))
        self._journal.ended[record.key] = list(rows.values())
        self._runs.past.dag_changed(record.key.dag_id)

    def _reopened(self, record: RunRecord, plan: Plan, **fields: Any) -> RunRecord:
        now, timeout = self._clock.now, plan.spec.dagrun_timeout
        if record.state in FINISHED_RUN_STATES:
            # The program that submitted it has had its answer, and its environment is gone.
            record = replace(record, state=RunState.QUEUED, queued_at=now, start_date=None, end_date=None)
            record = replace(record, **{"clear_number": record.clear_number + 1, "caller": None, **fields})
        elif record.start_date and (
            record.cancelled or (timeout and later(record.start_date, timeout) <= now)
        ):
            record = replace(record, start_date=now)
        return replace(record, cancelled=False, ends_as=RunState.FAILED, cause="")

    def _set(self, rows: _Rows, row: TaskRecord, state: TaskState, cause: str) -> None:
        now = self._clock.now
        self._cut_short(row, state, cause)
        ended = replace(row, state=state, cause=cause, due_at=None, start_date=row.start_date or now)
        rows[row.key] = replace(ended, end_date=now, skips=row.skips if state is TaskState.SUCCESS else ())
        self._journal.move_task(rows[row.key])

    def _cut_short(self, row: TaskRecord, state: TaskState, cause: str) -> None:
        if row.state in (*STARTED_TASK_STATES, TaskState.QUEUED):
            self._journal.history.append(
                TryRecord(
                    key=row.key,
                    try_number=row.try_number,
                    state=state,
                    start_date=row.start_date,
                    end_date=self._clock.now,
                    cause=cause,
                )
            )

    def _clear(self, plan: Plan, old: Plan, rows: _Rows, chosen: list[TaskRecord]) -> None:
        by_task: dict[str, list[TaskRecord]] = defaultdict(list)
        for row in chosen:
            by_task[row.key.task_id].append(rows.pop(row.key))
            self._cut_short(row, TaskState.FAILED, "it was cleared while it ran")
            if row.try_number:
                self._journal.history.append(XComsDropped(row.key))
        partly = {key.task_id for key in rows}
        for task_id, own in by_task.items():
            node = plan.by_id[task_id]
            # With all of its instances cleared, a mapped task expands again.
            if task_id not in partly and (plan is not old or sources(node.dimensions)):
                own = [self._fold(node, own)]
            for row in own:
                rows[row.key] = _blank(node, row)
                self._journal.move_task(rows[row.key])

    def _fold(self, node: Node, own: list[TaskRecord]) -> TaskRecord:
        """One row in place of the task's instances, which remembers how many tries each has had.

        A task may be mapped in one version and not in the next, so an unmapped one counts as index 0.
        """
        own.sort(key=lambda row: row.key.map_index)
        for row in own:
            self._journal.drop_task(row.key)
        pairs = zip_longest((row.try_number for row in own), own[0].earlier_tries, fillvalue=0)
        tries = tuple(max(pair) for pair in pairs)
        return TaskRecord(
            key=replace(own[0].key, map_index=UNMAPPED),
            try_number=0 if node.dimensions else tries[0],
            earlier_tries=tries,
        )


def _blank(node: Node, row: TaskRecord) -> TaskRecord:
    return TaskRecord(
        key=row.key,
        try_number=row.try_number,
        max_tries=row.try_number + node.spec.retries,
        cause=f"cleared, and {node.waiting_cause}",
        earlier_tries=row.earlier_tries,
    )
