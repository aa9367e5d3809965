"""Why a task is not running, or why it ended as it did."""

import functools
from collections import defaultdict
from dataclasses import dataclass

import msgspec

from rayflow.client.pools import list_pools
from rayflow.client.run import Run
from rayflow.client.session import Session
from rayflow.engine import causes
from rayflow.engine.plan import Plan, Tie
from rayflow.engine.state import name_of
from rayflow.model.errors import NotFoundError
from rayflow.model.keys import RunKey, TaskKey
from rayflow.model.records import TaskRecord
from rayflow.model.spec import TaskSpec
from rayflow.model.states import FINISHED_RUN_STATES, FINISHED_TASK_STATES, RunState, TaskState

_HOLDERS_NAMED = 5
_MOST_SINGLE_READS = 20
_FIRST_TO_TELL = (
    TaskState.FAILED,
    TaskState.UPSTREAM_FAILED,
    None,
    TaskState.SCHEDULED,
    TaskState.UP_FOR_RETRY,
    TaskState.DEFERRED,
    TaskState.UP_FOR_RESCHEDULE,
)


@dataclass(frozen=True)
class Reason:
    task: TaskKey
    state: TaskState | None
    text: str


def why(session: Session, key: RunKey, task_id: str, map_index: int | None = None) -> list[Reason]:
    """The task's own reason first, then that of the task behind it, and so on. The last is the root cause.

    With no `map_index`, a mapped task is told by the instance that is worst off.
    """
    inquiry = _Inquiry(session, key)
    rows = [row for row in inquiry.rows[task_id] if map_index in (None, row.key.map_index)]
    if not rows:
        if task_id in inquiry.plan.by_id and not inquiry.rows[task_id]:
            outside = "the run's logical date is outside its start_date and end_date"
            text = outside if inquiry.run.start_date else inquiry.run.cause or "its run has not started"
            return [Reason(TaskKey(key.dag_id, key.run_id, task_id), None, text)]
        name = task_id if map_index is None else f"{task_id}[{map_index}]"
        raise NotFoundError(f'the run "{key.run_id}" of "{key.dag_id}" has no task "{name}"')
    chain: dict[TaskKey, Reason] = {}
    row: TaskRecord | None = min(rows, key=_rank)
    while row is not None and row.key not in chain:
        text, behind = inquiry.explain(row)
        chain[row.key], row = Reason(row.key, row.state, text), behind
    return list(chain.values())


def _rank(row: TaskRecord) -> tuple[int, bool]:
    told = _FIRST_TO_TELL.index(row.state) if row.state in _FIRST_TO_TELL else len(_FIRST_TO_TELL)
    return told, row.state is TaskState.SUCCESS


class _Rows(dict[str, list[TaskRecord]]):
    """The run's instances by task. Most answers need few of them, so the whole run is read only if not."""

    def __init__(self, session: Session, key: RunKey) -> None:
        self._read = functools.partial(session.store.runs.tasks, key)
        self._is_whole = False

    def __missing__(self, task_id: str) -> list[TaskRecord]:
        if len(self) < _MOST_SINGLE_READS and not self._is_whole:
            return self.setdefault(task_id, self._read((task_id,)))
        return self.whole().get(task_id, [])

    def whole(self) -> "_Rows":
        if not self._is_whole:
            self._is_whole = True
            self.clear()
            for row in self._read():
                self.setdefault(row.key.task_id, []).append(row)
        return self


class _Inquiry:
    def __init__(self, session: Session, key: RunKey) -> None:
        self._session = session
        self.run = Run(session, key).record
        self.rows = _Rows(session, key)

    @functools.cached_property
    def plan(self) -> Plan:
        return Plan(self.run.version_id, self._session.store.code.version(self.run.version_id))

    def explain(self, row: TaskRecord) -> tuple[str, TaskRecord | None]:
        """The reason, and the instance that it points to."""
        if row.state in FINISHED_TASK_STATES or self.run.state in FINISHED_RUN_STATES:
            task_id, map_index = causes.culprit(row.cause) or ("", 0)
            blamed = next((one for one in self.rows[task_id] if one.key.map_index == map_index), None)
            return row.cause or "it succeeded", blamed
        if row.state is TaskState.RUNNING:
            return f"try {row.try_number} has been running since {row.start_date:%Y-%m-%d %H:%M:%S} UTC", None
        if hold := self._hold:
            return hold, None
        if row.state is None and not row.cause.startswith(causes.WAITING_FOR_PAST):
            if awaited := self._awaited(row):
                return f"waiting for {name_of(awaited.key)}", awaited
            return causes.CLEARED_TASKS_STOP if self._has_strays() else row.cause, None
        return self._own_reason(row, self.plan.by_id[row.key.task_id].spec), None

    @functools.cached_property
    def _hold(self) -> str:
        store, run = self._session.store, self.run
        if store.leader.current() is None:
            return causes.NOT_ALWAYS_ON
        if not run.caller and (dag := store.dags.get(run.key.dag_id)) and dag.paused:
            return causes.paused(dag.dag_id)
        return f"its run has not started: {run.cause or 'it is next'}" if run.state is RunState.QUEUED else ""

    @functools.cached_property
    def _ties(self) -> dict[int, list[tuple[Tie, int]]]:
        ties: dict[int, list[tuple[Tie, int]]] = defaultdict(list)
        for node in self.plan.nodes:
            for watcher in node.watchers:
                ties[watcher.position].append((watcher.tie, node.position))
        return ties

    def _awaited(self, row: TaskRecord) -> TaskRecord | None:
        node = self.plan.by_id[row.key.task_id]
        for _, position in sorted(self._ties[node.position]):
            other = self.plan.nodes[position]
            rows = self.rows[other.spec.task_id]
            if other.dimensions == node.dimensions and len(rows) == len(self.rows[row.key.task_id]):
                rows = [one for one in rows if one.key.map_index == row.key.map_index] or rows
            if unfinished := [one for one in rows if one.state not in FINISHED_TASK_STATES]:
                return min(unfinished, key=_rank)
        return None

    def _has_strays(self) -> bool:
        running = {
            row.key for rows in self.rows.whole().values() for row in rows if row.state is TaskState.RUNNING
        }
        launches = self._session.store.runs.open_launches()
        return any(one.key.run == self.run.key and one.key not in running for one in launches)

    def _has_triggerer(self) -> bool:
        return any(service.kind == "triggerer" for service in self._session.store.services.live())

    def _own_reason(self, row: TaskRecord, spec: TaskSpec) -> str:
        if row.state is TaskState.UP_FOR_RETRY:
            due = f"{row.due_at:%Y-%m-%d %H:%M:%S} UTC"
            return f"a retry is due at {due}; try {row.try_number} failed: {row.cause}"
        if row.cause.startswith(causes.WAITING_FOR_TRIGGER) and not self._has_triggerer():
            return f"{row.cause}, but no triggerer is running yet; see: rayflow status"
        if row.state is TaskState.QUEUED and not row.cause.startswith(causes.NO_NODE):
            wanted = msgspec.to_builtins(spec.resources)
            wanted.pop("runtime_env", None)  # It may hold secrets.
            asked = ", ".join(f"{name}={value}" for name, value in wanted.items())
            return f"waiting in Ray for a worker with {asked or 'its runtime_env'}"
        return self._full_limit(spec) if row.cause.startswith(causes.NO_FREE_SLOT) else row.cause

    def _full_limit(self, spec: TaskSpec) -> str:
        """The recorded cause names what blocked it at first. This is what blocks it now."""
        pools = list_pools(self._session)
        for pool in pools:
            if pool.name == spec.pool and 0 <= pool.slots < pool.used + spec.pool_slots:
                return _held_by(f'pool "{pool.name}" has {pool.slots} slots', list(pool.holders))
        out = [key for pool in pools for key in pool.holders]
        of_dag = [key for key in out if key.dag_id == self.run.key.dag_id]
        of_run = [key for key in of_dag if key.run == self.run.key]
        for name, most, holders in (
            ("max_active_tis_per_dagrun", spec.max_active_tis_per_dagrun, _same_task(of_run, spec)),
            ("max_active_tis_per_dag", spec.max_active_tis_per_dag, _same_task(of_dag, spec)),
            (
                "max_active_tasks",
                self.plan.spec.max_active_tasks,
                of_dag if self.plan.dialect.max_active_tasks_spans_runs else of_run,
            ),
        ):
            if most is not None and len(holders) >= most:
                return _held_by(f"{name} allows {most} at once", holders)
        return _held_by("the instance's parallelism is used up", out)


def _same_task(keys: list[TaskKey], spec: TaskSpec) -> list[TaskKey]:
    return [key for key in keys if key.task_id == spec.task_id]


def _held_by(limit: str, holders: list[TaskKey]) -> str:
    names = ", ".join(
        f"{key.dag_id}.{name_of(key)} ({key.run_id})" for key in sorted(holders)[:_HOLDERS_NAMED]
    )
    more = f" and {len(holders) - _HOLDERS_NAMED} more" if len(holders) > _HOLDERS_NAMED else ""
    return f"{causes.NO_FREE_SLOT}: {limit}" + (f", held by {names}{more}" if holders else "")
