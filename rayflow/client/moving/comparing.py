"""`rayflow compare-airflow`. It writes to neither system, and runs DAG code only in child processes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from rayflow.client.moving.compare_runs import Ticks, compare_runs
from rayflow.client.moving.compare_tasks import compare_tasks
from rayflow.client.moving.compare_templates import compare_templates
from rayflow.client.moving.differences import Difference, Findings
from rayflow.client.moving.installation import Installation
from rayflow.client.moving.report import Report
from rayflow.client.moving.runs import Translator, as_ours, as_tick
from rayflow.client.moving.secrets import read_secrets
from rayflow.client.moving.staging import Stage, StagedDag, chosen, home_store
from rayflow.loader.files import load_file
from rayflow.loader.imports import LocalImports
from rayflow.loader.isolation import in_child
from rayflow.loader.sources import Sources
from rayflow.model.dialects import AirflowVersion
from rayflow.model.errors import LoadError, NotFoundError
from rayflow.model.imports import PastRun
from rayflow.model.requests import GetItem, GetLength, PushXCom, Request
from rayflow.model.schedule import Interval, ScheduledRun
from rayflow.model.secrets import SECRET_REQUESTS, Secret
from rayflow.model.states import RunType
from rayflow.sdk.connections import Connection
from rayflow.sdk.variables import mask_variable
from rayflow.services.answers import look_up
from rayflow.services.items import Items
from rayflow.settings import Settings
from rayflow.store import Store

_NEWEST = 30
"""Airflow keeps the rendered templates of about so many runs."""
_SECONDS_A_TEMPLATE = 1
_BY_TIMETABLE = (RunType.SCHEDULED.value, RunType.BACKFILL.value)


class _Found(NamedTuple):
    differences: list[Difference]
    counts: dict[str, int]


@dataclass(frozen=True)
class Scope:
    dag_ids: Sequence[str] = ()
    dag_pattern: str | None = None
    dags_folder: Path | None = None
    since: datetime | None = None
    until: datetime | None = None


def compare(airflow: Installation, settings: Settings, scope: Scope) -> Findings:
    secrets, findings = read_secrets(airflow), Findings()
    theirs = {row.dag_id: row for row in airflow.inventory.dags()}
    dag_ids = chosen(list(theirs), scope.dag_ids, scope.dag_pattern)
    # One whose file Airflow no longer has is compared only if it is asked for by name.
    gone = {row.dag_id for row in theirs.values() if row.is_stale or row.is_active in (False, 0)}
    if not (dag_ids := [dag_id for dag_id in dag_ids if dag_id in scope.dag_ids or dag_id not in gone]):
        raise NotFoundError("Airflow has no such DAG to compare; has it read its DAG folder?")
    with home_store(settings) as store:
        stage = Stage(airflow, secrets, store, settings, scope.dags_folder, Report(airflow.version))
    with stage.set():
        dags = stage.load()
        for dag_id in dag_ids:
            findings.compared["DAG"] += 1
            if dag_id in dags:
                _Comparison(airflow, stage, scope, dags[dag_id], secrets).add_to(findings, theirs[dag_id])
            else:
                findings.differences.append(Difference(dag_id, "", "DAG", "present", stage.why_absent()))
    return findings


class _Comparison:
    def __init__(
        self, airflow: Installation, stage: Stage, scope: Scope, dag: StagedDag, secrets: list[Secret]
    ) -> None:
        self._airflow, self._stage, self._scope, self._dag, self._secrets = (
            airflow,
            stage,
            scope,
            dag,
            secrets,
        )
        self._dag_id = dag.spec.dag_id
        self._newest = partial(airflow.history.newest, self._dag_id)

    def add_to(self, findings: Findings, their_dag: Any) -> None:
        scope = self._scope
        if (definition := self._airflow.inventory.definition(self._dag_id)) is not None:
            findings.differences += compare_tasks(self._dag.spec, definition)
            findings.compared["task"] += len(definition["tasks"])
        rows = self._newest(None if scope.since else _NEWEST, since=scope.since, until=scope.until)[::-1]
        findings.compared["run"] += len(rows)
        ticks = self._ticks(rows, their_dag)
        with Store.in_memory() as scratch:
            runs = self._fill(scratch, rows)
            seconds = self._stage.settings.load_timeout + _SECONDS_A_TEMPLATE * sum(
                len(one.tries) for one in runs
            )
            work = partial(self._with_dag_code, ticks, runs, scratch)
            try:
                differences, counts = in_child(work, _Found, self._stage.folder / self._dag.file, seconds)
            except LoadError as error:
                differences, counts = [Difference(self._dag_id, "", "DAG", "works", str(error))], {}
        findings.differences += differences
        findings.compared.update(counts)

    def _ticks(self, rows: Sequence[Any], their_dag: Any) -> Ticks:
        scheduled = [row for row in rows if row.run_type == RunType.SCHEDULED]
        made = [replace(as_tick(row), run_id=row.run_id) for row in scheduled]
        start = _date(rows[0]) if rows else self._scope.since
        earlier = (
            self._newest(1, until=start - timedelta(microseconds=1), run_types=_BY_TIMETABLE) if start else ()
        )
        taken = {_date(row) for row in rows if row.run_type != RunType.SCHEDULED}
        latest = self._newest(1, run_types=_BY_TIMETABLE)
        coming = their_dag.next_dagrun_data_interval_start, their_dag.next_dagrun_data_interval_end
        if self._scope.until is None and all(coming) and not (latest and coming[0] <= _date(latest[0])):
            made.append(ScheduledRun(their_dag.next_dagrun_create_after or coming[1], Interval(*coming)))
        return Ticks(
            made=made,
            before=as_tick(earlier[0]) if earlier else None,
            since=self._scope.since,
            taken=taken,
            is_complete=not (
                latest or their_dag.next_dagrun or their_dag.next_dagrun_create_after or their_dag.is_subdag
            ),
            knows_run_after=self._airflow.version is not AirflowVersion.TWO,
        )

    def _fill(self, scratch: Store, rows: Sequence[Any]) -> list[PastRun]:
        """Store the runs that have rendered templates, and what those may look at. Give the former."""
        history = self._airflow.history
        rendered = history.runs_with_templates(self._dag_id)
        wanted = {row.run_id: row for row in rows if row.run_id in rendered}
        if not wanted:
            return []
        until = min(map(_date, wanted.values())) - timedelta(microseconds=1)
        around = (*self._newest(1, until=until), *self._newest(1, until=until, state="success"))
        stored = {row.run_id: row for row in (*around, *(row for row in rows if _date(row) > until))}
        translator = Translator(self._dag, self._airflow.version, Report(self._airflow.version))
        runs = []
        for batch in history.batches(list(stored.values())):
            whole = translator.whole(batch, history.details(batch, history.tasks(batch)))
            scratch.imports.add(whole, ())
            runs += [replace(one, xcoms=[]) for one in whole if one.run.key.run_id in wanted]
        has_inlets = any(task.inlets for task in self._dag.spec.tasks)
        if self._dag.spec.schedule.assets or has_inlets:
            for page in self._airflow.inventory.events(taken_by=None if has_inlets else self._dag_id):
                scratch.imports.add_events([as_ours(event) for event in page])
        return runs

    def _with_dag_code(self, ticks: Ticks, runs: list[PastRun], scratch: Store) -> _Found:
        root, findings, items = self._stage.folder, Findings(), Items(scratch)
        imports = LocalImports([root, (root / self._dag.file).parent], Sources())
        imports.install()
        dags = load_file(root / self._dag.file, root, imports, self._stage.settings.airflow_version)[0]
        _mask(self._secrets)

        def answer(request: Request[Any], /) -> Any:
            if isinstance(request, PushXCom):  # A template may call `ti.xcom_push`.
                return None
            if isinstance(request, SECRET_REQUESTS):
                return self._stage.answer(request)
            return (
                items.answer(request)
                if isinstance(request, GetItem | GetLength)
                else look_up(scratch, request)
            )

        findings.differences += compare_runs(dags[self._dag_id], ticks)
        for past in runs:
            compare_templates(dags[self._dag_id], past, answer, findings)
        return _Found(findings.differences, findings.compared)


def _date(row: Any) -> datetime:
    date: datetime = row.logical_date or row.run_after
    return date


def _mask(secrets: list[Secret]) -> None:
    """Airflow's record may show one that no task here reads."""
    for secret in secrets:
        if secret.kind == "connection":
            Connection.parse(secret.text, secret.key).mask()
        else:
            mask_variable(secret.key, secret.text)
