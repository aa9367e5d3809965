"""Removes old history, and checks the database. Both are safe while a scheduler runs."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Table, delete, func, select, text, union

from rayflow.model.keys import RunKey
from rayflow.model.requests import FindRuns
from rayflow.model.states import FINISHED_RUN_STATES, RunState, RunType
from rayflow.store import tables as t
from rayflow.store.assets import QUEUED_EVENTS, event_of
from rayflow.store.code import in_pieces, locked_code
from rayflow.store.database import Database
from rayflow.store.logs import Logs
from rayflow.store.runs import Runs

_RUNS_A_BATCH = 50
_run = t.dag_run.c


class Upkeep:
    def __init__(self, database: Database, runs: Runs, logs: Logs) -> None:
        self._database = database
        self._runs = runs
        self._logs = logs

    def problems(self) -> list[str]:
        """What is damaged. Postgres looks after its own files."""
        report = [] if self._database.is_postgres else self._database.fetch(text("PRAGMA quick_check"))
        found = [line for (line,) in report if line != "ok"]
        for table in t.metadata.tables.values():
            self._database.fetch(select(table).limit(1))
        orphans = self._count(t.dag_run, _run.version_id.not_in(select(t.dag_version.c.version_id)))
        return found + ([f"{orphans} runs have lost their version of the DAG"] if orphans else [])

    def clean_runs(self, before: datetime, dry_run: bool) -> Counter[str]:
        """Rows by table. The runs that ended before then go, but for those that scheduling still reads."""
        counts = Counter[str]()
        for dag_id, run_ids in self._old_runs(before):
            for start in range(0, len(run_ids), _RUNS_A_BATCH):
                batch = run_ids[start : start + _RUNS_A_BATCH]
                if dry_run:
                    counts.update({one.name: self._count(one, _of(one, dag_id, batch)) for one in t.OF_A_RUN})
                else:
                    counts.update(self._remove_runs(dag_id, batch, before))
        return counts

    def clean_history(self, before: datetime, dry_run: bool) -> Counter[str]:
        event, delivered = t.asset_event.c, select(t.asset_delivery.c.event_id)
        # The newest event stays, since the next one's id is counted from it.
        newest = select(func.max(event.event_id)).correlate(None).scalar_subquery()
        old_event = (event.at < before) & event.event_id.not_in(delivered) & (event.event_id < newest)
        conditions = {
            t.asset_alias: t.asset_alias.c.event_id.in_(select(event.event_id).where(old_event)),
            t.asset_event: old_event,
            t.command: t.command.c.finished & (t.command.c.created_at < before),
            t.backfill: t.backfill.c.ended_at < before,
        }
        act = self._count if dry_run else self._remove_in_pieces
        return Counter({table.name: act(table, condition) for table, condition in conditions.items()})

    def settled_until(self) -> datetime:
        """A launch that began since may have written or taken a value that its result is yet to name."""
        now, sent_at = datetime.now(UTC), t.launch.c.sent_at
        oldest = self._database.fetch(select(sent_at).where(t.LAUNCH_IS_OPEN).order_by(sent_at).limit(1))
        return min(now, oldest[0].sent_at) if oldest else now

    def clean_entries(self, before: datetime, dry_run: bool) -> Counter[str]:
        """State and cached results that have expired, and results that no task has taken since then."""
        now, cached = datetime.now(UTC), t.cached_result.c
        is_stale = (cached.expires_at < now) | (cached.used_at < before)
        conditions = {
            t.task_state: t.task_state.c.expires_at < now,
            t.cached_result: is_stale & (cached.used_at < self.settled_until()),
        }
        counts = Counter({table.name: self._count(table, old) for table, old in conditions.items()})
        for table, old in () if dry_run else conditions.items():
            self._database.change(delete(table).where(old))
        return counts

    def values_in_use(self) -> set[str]:
        """The names of the large values and blobs that rows refer to."""
        columns = [table.c[name] for table in t.WITH_VALUES for name in ("digest", "blob")]
        return {
            name
            for (name,) in self._database.fetch(union(*(select(c).where(c.is_not(None)) for c in columns)))
        }

    def clean_code(self, before: datetime, dry_run: bool) -> dict[str, int]:
        """Code that was stored before then, and that nothing refers to."""
        version = t.dag_version.c
        in_use = union(*(select(table.c.version_id) for table in (t.dag_run, t.dag, t.call)))
        with locked_code(self._database) as connection:
            read = connection.execute
            if read(select(t.command.c.id).where(t.COMMAND_IS_PENDING)).first():
                return {}  # It may name any version.
            old = select(version.version_id).where(
                version.created_at < before, version.version_id.not_in(in_use)
            )
            backfills = read(select(t.backfill.c.request).where(t.backfill.c.ended_at.is_(None))).scalars()
            versions = set(read(old).scalars()) - {request["version_id"] for request in backfills}
            rows = read(select(version.version_id, version.bundle_id)).all()
            bundles = {row.bundle_id for row in rows} - {
                row.bundle_id for row in rows if row[0] not in versions
            }
            contents: set[str] = set(read(select(t.content.c.digest)).scalars())
            for row in read(select(t.bundle.c.bundle_id, t.bundle.c.files)):
                if row.bundle_id not in bundles:
                    contents.difference_update(row.files.values())
            doomed = {
                version.version_id: versions,
                t.bundle.c.bundle_id: bundles,
                t.content.c.digest: contents,
            }
            for key, names in () if dry_run else doomed.items():
                for piece in in_pieces(names):
                    read(delete(key.table).where(key.in_(piece)))
        return {key.table.name: len(names) for key, names in doomed.items()}

    def _old_runs(self, before: datetime) -> Iterator[tuple[str, list[str]]]:
        fetch = self._database.fetch
        sources = {event.source.run for event in map(event_of, fetch(QUEUED_EVENTS)) if event.source}
        for (dag_id,) in fetch(select(_run.dag_id).where(_run.end_date < before).distinct()):
            needed = sources | self._needed(dag_id)
            rows = fetch(select(_run.run_id).where(_run.dag_id == dag_id, _run.end_date < before))
            yield dag_id, [row.run_id for row in rows if RunKey(dag_id, row.run_id) not in needed]

    def _needed(self, dag_id: str) -> set[RunKey]:
        """What the next run, and each unfinished one, will look at as the run before it."""
        unfinished = self._runs.find(
            FindRuns(dag_ids=(dag_id,), states=tuple(set(RunState) - FINISHED_RUN_STATES))
        )
        kinds: list[dict[str, Any]] = [
            {"dated": True},
            {"dated": True, "run_types": tuple(set(RunType) - {RunType.MANUAL})},
            {"states": (RunState.SUCCESS,)},
        ]
        return {
            run.key
            for until in {None, *(run.logical_date for run in unfinished)}
            for kind in kinds
            for run in self._runs.find(
                FindRuns(dag_ids=(dag_id,), until=until, newest_first=True, limit=2 if until else 1, **kind)
            )
        }

    def _remove_runs(self, dag_id: str, run_ids: list[str], before: datetime) -> dict[str, int]:
        with self._database.transaction() as connection:
            # One that was cleared since it was chosen has no end date.
            runs = delete(t.dag_run).where(_of(t.dag_run, dag_id, run_ids), _run.end_date < before)
            gone = list(connection.scalars(runs.returning(_run.run_id)))
            counts = {
                table.name: connection.execute(delete(table).where(_of(table, dag_id, gone))).rowcount
                for table in t.OF_A_RUN
            }
        for run_id in gone:
            self._logs.remove(dag_id, run_id)
        return counts | {t.dag_run.name: len(gone)}

    def _remove_in_pieces(self, table: Table, condition: ColumnElement[bool]) -> int:
        key = list(table.primary_key)[-1]
        names = [row[0] for row in self._database.fetch(select(key).where(condition))]
        for piece in in_pieces(names):
            self._database.change(delete(table).where(key.in_(piece)))
        return len(names)

    def _count(self, table: Table, condition: ColumnElement[bool]) -> int:
        return int(self._database.fetch(select(func.count()).select_from(table).where(condition))[0][0])


def _of(table: Table, dag_id: str, run_ids: list[str]) -> ColumnElement[bool]:
    return (table.c.dag_id == dag_id) & table.c.run_id.in_(run_ids)
