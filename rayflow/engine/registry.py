"""The DAGs of the DAG folder: which there are, and which of them may run."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from rayflow.engine import causes
from rayflow.engine.conditions import Label, label_of, leaves
from rayflow.engine.parts import Parts
from rayflow.model.assets import AssetSpec
from rayflow.model.commands import FoundDag, SyncFiles, TakeOver
from rayflow.model.dags import DagRecord, FileRecord
from rayflow.model.dialects import AirflowVersion
from rayflow.model.errors import NotFoundError
from rayflow.model.records import FileDropped, RunRecord
from rayflow.model.requests import FindRuns, GetVersions
from rayflow.model.schedule import Custom
from rayflow.model.spec import DagSpec
from rayflow.model.states import RunState, RunType


class Registry:
    def __init__(self, parts: Parts, dags: Iterable[DagRecord], always_on: bool, start_paused: bool) -> None:
        self._journal, self._archive, self._versions = parts.journal, parts.archive, parts.versions
        self._start_paused = start_paused
        self.always_on = always_on
        self.dags: dict[str, DagRecord] = {}
        self.consumers: dict[Label, set[str]] = defaultdict(set)
        self._by_file: dict[str, set[str]] = defaultdict(set)
        self.to_examine: dict[str, None] = {}
        """The DAGs that may be able to get a run."""
        self.holds_changed: dict[str, None] = {}
        self.watching: set[str] = set()
        """The DAGs whose assets have watchers."""
        self.watchers_changed = False
        for dag in dags:
            self._index(dag)

    def __getitem__(self, dag_id: str) -> DagRecord:
        if dag_id not in self.dags:
            raise NotFoundError(f'there is no DAG "{dag_id}"; see which there are with: rayflow dags list')
        return self.dags[dag_id]

    def hold(self, run: RunRecord) -> str:
        """Why the run may start nothing."""
        if run.caller:
            return ""
        if (dag := self.dags.get(run.key.dag_id)) and dag.paused:
            return causes.paused(dag.dag_id)
        return "" if self.always_on else causes.NOT_ALWAYS_ON

    def may_get(self, dag: DagRecord, kind: RunType) -> bool:
        allowed = dag.allowed_run_types is None or kind in dag.allowed_run_types
        return allowed and self.always_on and dag.present and not dag.paused and not dag.hold

    def set_mode(self, always_on: bool, running: Iterable[str]) -> None:
        if always_on != self.always_on:
            self.always_on = always_on
            self.watchers_changed = True
            self.to_examine.update(dict.fromkeys(self.dags))
            self.holds_changed.update(dict.fromkeys(running))

    def update(self, dag_id: str, **fields: Any) -> None:
        """For the fields that no index depends on."""
        if (dag := replace(self.dags[dag_id], **fields)) != self.dags[dag_id]:
            self.dags[dag_id] = self._journal.dags[dag_id] = dag

    def pause(self, dag_id: str, paused: bool, cause: str = "") -> None:
        dag = self[dag_id]
        if dag.paused != paused:
            self._put(replace(dag, paused=paused, cause=cause or dag.hold, next_run=None))

    def run_ended(self, run: RunRecord) -> None:
        dag = self.dags.get(run.key.dag_id)
        if dag is None:
            return
        self.to_examine[dag.dag_id] = None
        most = dag.max_consecutive_failed_runs
        if most > 0 and run.state is RunState.FAILED and not run.caller and not run.cancelled:
            last = self._archive.runs(FindRuns(dag_ids=(dag.dag_id,), newest_first=True, limit=most))
            if len(last) == most and all(one.state is RunState.FAILED for one in last):
                cause = f"its last {most} runs failed (max_consecutive_failed_dag_runs)"
                self.pause(dag.dag_id, True, cause)

    def sync(self, command: SyncFiles) -> None:
        found = {one.dag_id: (file.file, one) for file in command.loaded for one in file.dags or ()}
        known = {dag.version_id for dag_id in found if (dag := self.dags.get(dag_id))}
        unread = {one.version_id for _, one in found.values()} - known
        versions = self._archive.ask(GetVersions(tuple(unread)))
        if missing := unread - versions.keys():
            raise NotFoundError(f"the database has no dag_version {min(missing)}")
        for path in (*command.removed, *(one.file.path for one in command.loaded if one.dags is not None)):
            for dag_id in sorted(self._by_file.get(path, set()).difference(found)):
                self._put(replace(self.dags[dag_id], present=False, next_run=None))
        self._journal.history += [FileDropped(path) for path in command.removed]
        self._journal.history += [one.file for one in command.loaded]
        for dag_id, (file, one) in found.items():
            dag = self.dags.get(dag_id)
            if dag is None or dag.version_id != one.version_id:
                spec = versions[one.version_id].spec
                dag = _described(dag or self._new(spec, file.path), spec, one.version_id)
            self._put(_as_found(dag, file, one))

    def take_over(self, command: TakeOver) -> None:
        """A DAG that is new here is not present until the DAG processor has found its file."""
        dag = self.dags.get(command.dag_id)
        if dag is None:
            spec = self._versions[command.version_id].spec
            new = DagRecord(dag_id=command.dag_id, file=command.file, version_id="", present=False)
            dag = _described(new, spec, command.version_id)
        last = command.last_run
        if last and (dag.last_run is None or last.interval.start > dag.last_run.interval.start):
            dag = replace(dag, last_run=last, next_run=None)
        if command.paused is not None:
            dag = replace(dag, paused=command.paused, cause=command.cause or dag.hold, next_run=None)
        self._put(dag)

    def delete(self, dag_id: str) -> None:
        """If its file still defines it, it starts again as a new DAG."""
        dag = self.dags.get(dag_id)
        spec = self._versions[dag.version_id].spec if dag and dag.present else None
        self._journal.drop_dag(dag_id)
        self._unindex(dag_id)
        if dag and spec:
            fresh = _described(self._new(spec, dag.file), spec, dag.version_id)
            self._put(replace(fresh, airflow_version=dag.airflow_version, hold=dag.hold, cause=dag.hold))

    def _new(self, spec: DagSpec, path: str) -> DagRecord:
        paused = self._start_paused if spec.paused_upon_creation is None else spec.paused_upon_creation
        return DagRecord(dag_id=spec.dag_id, file=path, version_id="", paused=paused)

    def _put(self, dag: DagRecord) -> None:
        if not (dag.paused or dag.was_unpaused):
            dag = replace(dag, was_unpaused=True)
        if dag != self.dags.get(dag.dag_id):
            self._unindex(dag.dag_id)
            self._index(dag)
            self._journal.dags[dag.dag_id] = dag
            self.holds_changed[dag.dag_id] = None

    def _index(self, dag: DagRecord) -> None:
        self.dags[dag.dag_id] = dag
        self._by_file[dag.file].add(dag.dag_id)
        if dag.schedule.watchers:
            self.watching.add(dag.dag_id)
            self.watchers_changed = True
        for leaf in leaves(dag.schedule.assets):
            self.consumers[label_of(leaf)].add(dag.dag_id)
        self.to_examine[dag.dag_id] = None

    def _unindex(self, dag_id: str) -> None:
        if dag := self.dags.pop(dag_id, None):
            self._by_file[dag.file].discard(dag_id)
            self.watching.discard(dag_id)
            self.watchers_changed |= bool(dag.schedule.watchers)
            for leaf in leaves(dag.schedule.assets):
                self.consumers[label_of(leaf)].discard(dag_id)
            self.to_examine[dag_id] = None


def _described(dag: DagRecord, spec: DagSpec, version_id: str) -> DagRecord:
    declared = [*leaves(spec.schedule.assets)]
    pools: dict[str, int] = {}
    for task in spec.tasks:
        declared += (*task.inlets, *task.outlets)
        pools[task.pool] = max(task.pool_slots, pools.get(task.pool, 0))
    # Only its code can tell whether a custom timetable has changed.
    same = spec.schedule == dag.schedule and not isinstance(spec.schedule.timetable, Custom)
    return replace(
        dag,
        version_id=version_id,
        read_as=spec.airflow_version,
        schedule=spec.schedule,
        next_run=dag.next_run if same else None,
        max_active_runs=spec.max_active_runs,
        max_consecutive_failed_runs=spec.max_consecutive_failed_runs,
        allowed_run_types=spec.allowed_run_types,
        assets=tuple({one.key: one for one in declared if isinstance(one, AssetSpec)}.values()),
        pools=pools,
    )


def _as_found(dag: DagRecord, file: FileRecord, found: FoundDag) -> DagRecord:
    """The two Airflows process different days, so a scheduled DAG never changes between them unnoticed."""
    stored, hold, paused = dag.airflow_version, found.hold, dag.paused
    reason = dag.cause if dag.cause != dag.hold and (paused or dag.next_run is None) else ""
    scheduled = dag.schedule.timetable is not None or dag.schedule.assets is not None
    differs = stored is not None and (stored is AirflowVersion.TWO) != (dag.read_as is AirflowVersion.TWO)
    change = f"it was scheduled as {_name(stored)} and now reads as {_name(dag.read_as)}"
    if not file.version_is_open:
        stored = dag.read_as
        if differs and scheduled:
            paused, reason = True, f"{change}, which gives its runs other dates; check them, then unpause it"
    elif differs and scheduled:
        hold = f"{change}, since nothing says which it is; set airflow_version in rayflow.toml"
    elif stored is not None:
        hold = ""
    cause = reason if paused and reason else hold or reason
    return replace(
        dag, file=file.path, present=True, airflow_version=stored, hold=hold, paused=paused, cause=cause
    )


def _name(version: AirflowVersion | None) -> str:
    return "Airflow 2" if version is AirflowVersion.TWO else "Airflow 3"
