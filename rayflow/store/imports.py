"""Adds history that was made elsewhere. Its runs have ended, so no scheduler has them in memory."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from msgspec.structs import astuple
from sqlalchemy import select

from rayflow.model.assets import AssetEvent
from rayflow.model.errors import ConflictError
from rayflow.model.imports import IMPORT_CAUSES, PastRun
from rayflow.model.keys import RunKey
from rayflow.model.states import RunType
from rayflow.store import tables
from rayflow.store.assets import alias_rows, event_rows
from rayflow.store.code import in_pieces
from rayflow.store.database import Database
from rayflow.store.rows import row_maker
from rayflow.store.statements import Statement, Write, delete, insert_new
from rayflow.store.values import ValueShelf, xcom_row
from rayflow.store.writer import Writer

_REPLACED = (tables.task_instance, tables.task_try, tables.xcom, tables.dag_run)


class Imports:
    def __init__(self, database: Database, shelf: ValueShelf) -> None:
        self._database = database
        self._shelf = shelf

    def add(self, runs: Sequence[PastRun], replacing: Collection[RunKey]) -> None:
        """All of them or none."""
        dialect, cipher = self._database.engine.dialect, self._database.cipher
        run_row, task_row, try_row = map(row_maker, (tables.dag_run, tables.task_instance, tables.task_try))
        with self._database.reporting_outages():
            xcoms = [xcom_row(xcom, self._shelf, cipher) for one in runs for xcom in one.xcoms]
        deliveries = [
            (one.run.key.dag_id, event_id, one.run.partition_key or "", one.run.key.run_id)
            for one in runs
            for event_id in one.consumed
        ]
        # With no ON CONFLICT, so that a run which the scheduler has just made is not mixed with Airflow's.
        add_runs = Statement(dialect, insert_new(dialect, tables.dag_run).head, list(tables.dag_run.c), "")
        try:
            self._commit(
                *(
                    Write(delete(dialect, table, 2), [astuple(key) for key in replacing])
                    for table in _REPLACED
                ),
                Write(add_runs, [run_row(one.run) for one in runs]),
                self._new(tables.task_instance, [task_row(task) for one in runs for task in one.tasks]),
                self._new(tables.task_try, [try_row(each) for one in runs for each in one.tries]),
                self._new(tables.xcom, xcoms),
                self._new(tables.note, [(*astuple(key), text) for one in runs for key, text in one.notes]),
                self._new(tables.asset_delivery, deliveries),
            )
        except dialect.loaded_dbapi.IntegrityError:
            raise ConflictError(
                f'a run of "{runs[0].run.key.dag_id}" was made here while it was being imported; import again'
            ) from None

    def add_events(self, events: Sequence[AssetEvent]) -> None:
        self._commit(
            self._new(tables.asset_event, event_rows(events)),
            self._new(tables.asset_alias, alias_rows(events)),
        )

    def new_events(self, events: Sequence[AssetEvent]) -> list[AssetEvent]:
        return self._absent(events, tables.asset_event.c.event_id)

    def undelivered(self, dag_id: str, events: Sequence[AssetEvent]) -> list[AssetEvent]:
        delivery = tables.asset_delivery.c
        return self._absent(events, delivery.event_id, delivery.dag_id == dag_id)

    def task_states(self, dag_id: str, run_ids: Collection[str]) -> dict[str, set[tuple[Any, ...]]]:
        """By run: the id, map index, state and try number of each task instance."""
        task = tables.task_instance.c
        query = select(task.run_id, task.task_id, task.map_index, task.state, task.try_number)
        found = defaultdict(set)
        for row in self._database.fetch(query.where(task.dag_id == dag_id, task.run_id.in_(run_ids))):
            found[row[0]].add(tuple(row[1:]))
        return found

    def has_scheduled(self, dag_id: str) -> bool:
        """Whether rayflow has itself started a run of the DAG, other than by hand."""
        run = tables.dag_run.c
        own = select(run.run_id).where(
            run.dag_id == dag_id,
            run.run_type.in_((RunType.SCHEDULED, RunType.ASSET_TRIGGERED)),
            run.cause.not_in(IMPORT_CAUSES),
        )
        return bool(self._database.fetch(own.limit(1)))

    def _absent(self, events: Sequence[AssetEvent], number: Any, *conditions: Any) -> list[AssetEvent]:
        present = {
            row[0]
            for piece in in_pieces(event.event_id for event in events)
            for row in self._database.fetch(select(number).where(number.in_(piece), *conditions))
        }
        return [event for event in events if event.event_id not in present]

    def _new(self, table: Any, rows: Sequence[Any]) -> Write:
        return Write(insert_new(self._database.engine.dialect, table), rows)

    def _commit(self, *writes: Write) -> None:
        writer = Writer(self._database)
        try:
            if needed := [write for write in writes if write.rows]:
                writer.commit(needed)
        finally:
            writer.close()
