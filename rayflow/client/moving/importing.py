"""`rayflow import-airflow`. Each step can be repeated, and a DAG is handed over after its history."""

import contextlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from rayflow.client.auditing import AuditedSession
from rayflow.client.dags import pending_switches
from rayflow.client.moving.handover import Handover, Situation, decide
from rayflow.client.moving.history import HistoryCopy
from rayflow.client.moving.installation import Installation
from rayflow.client.moving.report import DagOutcome, Report
from rayflow.client.moving.runs import Translator, as_ours, as_tick
from rayflow.client.moving.secrets import read_secrets
from rayflow.client.moving.staging import Stage, StagedDag, chosen, home_store
from rayflow.client.pools import pool_sizes
from rayflow.client.session import Session
from rayflow.model.assets import AssetRef
from rayflow.model.commands import SetPool, TakeOver
from rayflow.model.dialects import AirflowVersion
from rayflow.model.entries import GetEntry, PutEntry, Scope, TaskScope
from rayflow.model.keys import TaskKey
from rayflow.model.pools import UNLIMITED
from rayflow.model.schedule import ScheduledRun
from rayflow.model.spec import DEFAULT_POOL
from rayflow.model.states import RunType
from rayflow.sdk import values
from rayflow.sdk.assets import normal_uri
from rayflow.settings import Settings
from rayflow.store import Store

Progress = Callable[[int, int], None]
"""Is told how many runs are done, and of how many."""


@dataclass(frozen=True)
class Wishes:
    dag_ids: Sequence[str] = ()
    dag_pattern: str | None = None
    dags_folder: Path | None = None
    unpause: bool = False
    dry_run: bool = False


def import_airflow(
    airflow: Installation, settings: Settings, wishes: Wishes, progress: Progress = lambda done, total: None
) -> Report:
    report = Report(airflow.version)
    secrets = read_secrets(airflow)
    theirs = {row.dag_id: row for row in airflow.inventory.dags()}
    dag_ids = chosen(list(theirs), wishes.dag_ids, wishes.dag_pattern)
    with home_store(settings) as store:
        stage = Stage(airflow, secrets, store, settings, wishes.dags_folder, report)
    with stage.set():
        dags = stage.load()
    with contextlib.ExitStack() as stack:
        if wishes.dry_run:
            store = stack.enter_context(home_store(settings))
        else:
            store = stack.enter_context(Store.open(settings.database_url, settings.home, settings.fernet_key))
        session = AuditedSession(Session(store, None))
        stack.callback(session.close)
        _Import(airflow, session, wishes, report).run(stage, dags, theirs, dag_ids, progress)
    return report


class _Import:
    def __init__(self, airflow: Installation, session: Session, wishes: Wishes, report: Report) -> None:
        self._airflow, self._session, self._wishes, self._report = airflow, session, wishes, report
        self._store = session.store
        pending = pending_switches(session)
        self._known = self._store.dags.all()
        self._paused = {dag.dag_id: dag.paused for dag in self._known} | dict(pending)
        self._moved = {dag.dag_id for dag in self._known if dag.was_unpaused}
        self._moved |= {dag_id for dag_id, paused in pending if not paused}

    def run(
        self,
        stage: Stage,
        dags: dict[str, StagedDag],
        theirs: dict[str, Any],
        dag_ids: list[str],
        progress: Progress,
    ) -> None:
        report = self._report
        for dag in self._known:
            if dag.present and dag.dag_id in theirs and dag.dag_id not in dags:
                spec = self._store.code.version(dag.version_id).spec
                dags[dag.dag_id] = StagedDag(spec, dag.version_id, dag.file)
        if not self._wishes.dry_run:
            shipments = {dag.file: dag.shipment for dag_id, dag in dags.items() if dag_id in theirs}
            self._store.code.put_many(filter(None, shipments.values()))
        # Before the settings name their folder, or a DAG that starts unpaused would run in both systems.
        for dag_id in sorted(theirs.keys() & dags.keys() - self._paused.keys()):
            self._post(dags[dag_id], paused=True)
        self._bring_settings(stage)
        self._bring_pools()
        self._bring_events()
        for row in self._airflow.inventory.asset_state():
            self._bring_entry(AssetRef(name=normal_uri(row.name)), row)
        counts, done = self._airflow.history.run_counts(), 0
        total = sum(counts.get(dag_id, 0) for dag_id in dag_ids if dag_id in dags)

        def advance(runs: int) -> None:
            nonlocal done
            progress(done := done + runs, total)

        for dag_id in dag_ids:
            if dag_id in dags:
                self._bring_dag(dags[dag_id], bool(theirs[dag_id].is_paused), advance)
            else:
                report.leave_out("DAGs", stage.why_absent(), dag_id)
        for what, count in self._airflow.inventory.not_brought().items():
            kind, _, advice = what.partition(": ")
            report.leave_out(kind, advice or "they stay in Airflow", count=count)
        if report.brought["task instances"]:
            report.leave_out(
                "logs of task instances", "they stay in Airflow", count=report.brought["task instances"]
            )

    def _bring_settings(self, stage: Stage) -> None:
        stage.configuration.tell(self._report)
        if not self._wishes.dry_run:
            self._store.secrets.put(*stage.new_secrets, imported=True)
            stage.configuration.write()
        if self._report.settings and self._store.leader.current() is not None:
            self._report.warnings.append("rayflow is running with its earlier settings; restart it")

    def _bring_pools(self) -> None:
        sizes = pool_sizes(self._session)
        if sizes[DEFAULT_POOL] == UNLIMITED and all(
            one.name != DEFAULT_POOL for one in self._store.dags.pools()
        ):
            del sizes[DEFAULT_POOL]
        for pool in self._airflow.inventory.pools():
            if pool.name not in sizes:
                self._report.brought["pools"] += 1
                if not self._wishes.dry_run:
                    self._session.post(SetPool(pool=pool))
            elif sizes[pool.name] != pool.slots:
                self._report.leave_out("pools", "it has another size here, and keeps that", pool.name)

    def _bring_events(self) -> None:
        for page in self._airflow.inventory.events():
            new = [as_ours(event) for event in self._store.imports.new_events(page)]
            self._report.brought["asset events"] += len(new)
            if not self._wishes.dry_run:
                self._store.imports.add_events(new)

    def _bring_entry(self, scope: Scope, row: Any) -> None:
        """Of a state store. The later write holds, whichever system made it."""
        ours = self._store.entries.answer(GetEntry(scope, row.key))
        if ours is None or ours.stored_at < row.updated_at:
            self._report.brought["state entries"] += 1
            if not self._wishes.dry_run:
                value = values.encode(json.loads(row.value))
                self._store.entries.answer(PutEntry(scope, row.key, value, row.expires_at))

    def _bring_dag(self, dag: StagedDag, paused_there: bool, advance: Callable[[int], None]) -> None:
        dag_id, airflow, report = dag.spec.dag_id, self._airflow, self._report
        unfinished = airflow.history.unfinished(dag_id)
        paused_here = self._paused[dag_id] if dag_id in self._moved else None
        handover = self._decide(dag, paused_there, paused_here, len(unfinished))
        last_run = self._last_run(dag_id, () if handover.carries_on else unfinished)
        # First, so that a scheduler which is catching up stops making the runs that are about to arrive.
        self._post(dag, last_run=last_run if paused_here is False else None)
        translator = Translator(dag, airflow.version, report)
        history = HistoryCopy(airflow.history, self._store, translator, report, dry_run=self._wishes.dry_run)
        history.copy(dag_id, handover.carries_on, advance)
        for row in airflow.inventory.task_state(dag_id):
            self._bring_entry(TaskScope(TaskKey(dag_id, row.run_id, row.task_id, row.map_index)), row)
        queued = [as_ours(event) for event in airflow.inventory.queued_events(dag_id)]
        queued = self._store.imports.undelivered(dag_id, queued)
        if queued and not handover.carries_on:
            report.leave_out(
                "queued asset events",
                "they come only as their DAG is handed over, or with --unpause",
                dag_id,
                len(queued),
            )
        elif queued and not self._wishes.dry_run:
            self._store.imports.add_events(queued)
        self._post(
            dag,
            last_run=last_run,
            paused=None if handover.paused == paused_here else handover.paused,
            cause=handover.cause,
            unfinished=tuple(reversed(history.unfinished)),
            queued=tuple(queued) if handover.carries_on else (),
        )
        goes_on = f"{len(history.unfinished)} unfinished go on here" if history.unfinished else ""
        report.dags.append(DagOutcome(dag_id, history.copied, handover.paused, handover.cause or goes_on))
        report.warnings += [f"{dag_id}: {handover.warning}"] if handover.warning else []

    def _decide(
        self, dag: StagedDag, paused_there: bool, paused_here: bool | None, unfinished: int
    ) -> Handover:
        airflow, two = self._airflow, AirflowVersion.TWO
        differs = (dag.spec.airflow_version is two) != (airflow.version is two)
        return decide(
            Situation(
                paused_there=paused_there,
                scheduler_there=airflow.inventory.scheduler_is_alive(),
                in_flight=bool(unfinished) and airflow.history.has_tasks_in_flight(dag.spec.dag_id),
                unfinished=unfinished,
                other_version=differs and dag.spec.schedule.timetable is not None,
                paused_here=paused_here,
                has_run_here=self._store.imports.has_scheduled(dag.spec.dag_id),
                unpause=self._wishes.unpause,
            )
        )

    def _last_run(self, dag_id: str, left_out: Sequence[Any]) -> ScheduledRun | None:
        """As in Airflow, a backfill's run counts too. A run that is left out must still be ahead."""
        gaps = [row.logical_date or row.run_after for row in left_out if row.run_type == RunType.SCHEDULED]
        until = min(gaps) - timedelta(microseconds=1) if gaps else None
        kinds = (RunType.SCHEDULED.value, RunType.BACKFILL.value)
        return next(map(as_tick, self._airflow.history.newest(dag_id, 1, until=until, run_types=kinds)), None)

    def _post(self, dag: StagedDag, **fields: Any) -> None:
        if self._wishes.dry_run:
            return
        if any(value not in (None, "", ()) for value in fields.values()):
            self._session.post(
                TakeOver(dag_id=dag.spec.dag_id, version_id=dag.version_id, file=dag.file, **fields)
            )
