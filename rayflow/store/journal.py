"""The scheduler's writes, and the state that it starts from."""

import threading
import time
from collections.abc import Sequence
from typing import Any

from msgspec.structs import astuple
from sqlalchemy import Dialect, func, select, tuple_, union

from rayflow.model.backfills import BackfillRecord
from rayflow.model.dags import DagRecord
from rayflow.model.errors import NotLeaderError
from rayflow.model.records import CallRecord, LaunchRecord, Record, RunRecord, Snapshot, TaskRecord
from rayflow.store import tables
from rayflow.store.assets import QUEUED_EVENTS, alias_rows, event_of, event_rows
from rayflow.store.batch import Batch
from rayflow.store.code import version_of
from rayflow.store.database import Database
from rayflow.store.doorbell import Doorbell
from rayflow.store.logs import Logs
from rayflow.store.rows import plain_row_maker, records_of, row_maker
from rayflow.store.statements import Statement, Write, delete, insert_new, upsert
from rayflow.store.values import ValueShelf, xcom_row
from rayflow.store.waits import wait_row, waits_of
from rayflow.store.writer import Writer


class Journal:
    def __init__(self, database: Database, logs: Logs, shelf: ValueShelf, doorbell: Doorbell) -> None:
        self._database = database
        self._logs = logs
        self._shelf = shelf
        self._doorbell = doorbell
        self._writer = Writer(database)
        self._statements = _Statements(database.engine.dialect)
        self._in_order = threading.Lock()

    def commit(self, generation: int, records: Sequence[Record]) -> None:
        """Write all of the records or none. After `DatabaseUnavailableError`, send them again."""
        batch = Batch(records)
        # Logs and large values come first: whoever sees a task's end can read them.
        with self._database.reporting_outages():
            xcoms = [
                xcom_row(xcom, self._shelf, self._database.cipher)
                for keys in batch.xcoms.values()
                for xcom in keys.values()
            ]
            waits = [wait_row(wait, self._database.cipher) for wait in batch.waits.values()]
            writes = self._statements.writes(batch, xcoms, waits) + self._logs.stage(batch.logs)
        if batch.ends_a_wait:
            writes += self._doorbell.ring_with_commit("runs")
        with self._in_order:
            fence = Write(self._statements.fence, [(generation, time.monotonic_ns())])
            try:
                self._writer.commit([fence, *writes])
            except self._database.engine.dialect.loaded_dbapi.IntegrityError as error:
                if "last_commit" not in str(error):
                    raise
                raise NotLeaderError(
                    f"generation {generation} leads no longer; nothing was written"
                ) from None
        for dag_id in batch.dropped_dags:
            self._logs.remove(dag_id)
        if batch.ends_a_wait:
            self._doorbell.ring_after_commit("runs")

    def snapshot(self) -> Snapshot:
        run, task, call, version = tables.dag_run, tables.task_instance, tables.call, tables.dag_version
        active = select(run).where(tables.RUN_IS_ACTIVE)
        # For a join, SQLite would scan the task instances of every run that there ever was.
        active_keys = active.with_only_columns(*run.primary_key)
        tasks = select(task).where(tuple_(task.c.dag_id, task.c.run_id).in_(active_keys))
        launches = select(tables.launch).where(tables.LAUNCH_IS_OPEN).order_by(tables.launch.c.job_id)
        in_use = union(active.with_only_columns(run.c.version_id), select(call.c.version_id))
        backfills = select(tables.backfill).where(tables.backfill.c.ended_at.is_(None))
        # Those that were imported from Airflow have negative ids.
        last_event = select(func.max(tables.asset_event.c.event_id)).where(tables.asset_event.c.event_id > 0)
        with self._database.consistent_view() as connection:
            read = connection.execute
            pools = read(select(tables.pool)).all()
            return Snapshot(
                versions={
                    row.version_id: version_of(row)
                    for row in read(select(version).where(version.c.version_id.in_(in_use)))
                },
                runs=tuple(records_of(RunRecord, read(active.order_by(run.c.run_after, *run.primary_key)))),
                tasks=tuple(sorted(records_of(TaskRecord, read(tasks)), key=lambda record: record.key)),
                launches=tuple(records_of(LaunchRecord, read(launches))),
                calls=tuple(records_of(CallRecord, read(select(call).order_by(call.c.job_id)))),
                pools={row.name: row.slots for row in pools},
                pools_counting_deferred=frozenset(row.name for row in pools if row.include_deferred),
                waits=tuple(waits_of(read(select(tables.wait)), self._database.cipher)),
                dags=tuple(records_of(DagRecord, read(select(tables.dag)))),
                backfills=tuple(records_of(BackfillRecord, read(backfills))),
                queued_events=tuple(
                    (row.dag_id, row.partition_key, event_of(row)) for row in read(QUEUED_EVENTS)
                ),
                last_event_id=connection.scalar(last_event) or 0,
            )

    def close(self) -> None:
        self._writer.close()


class _Statements:
    def __init__(self, dialect: Dialect) -> None:
        leader, command = tables.leader.c, tables.command.c
        # The fence locks the leader's row, so a takeover comes wholly before or after the commit. It fails
        # the transaction, by writing a NULL, for an old generation, and for a commit that was given up for
        # lost and arrives after a later one.
        self.fence = Statement(
            dialect,
            "UPDATE leader SET last_commit = (SELECT column2 FROM (VALUES ",
            [leader.generation, leader.last_commit],
            ") AS given WHERE column1 = generation AND column2 >= last_commit AND name IS NOT NULL)",
        )
        self._finish_commands = Statement(
            dialect,
            "UPDATE command SET finished = TRUE, error = column2 FROM (VALUES ",
            [command.id, command.error],
            ") AS given WHERE id = column1",
        )
        self._drop_tasks = delete(dialect, tables.task_instance, 4)
        self._drop_xcoms = delete(dialect, tables.xcom, 4)
        self._drop_calls = delete(dialect, tables.call, 1)
        self._drop_waits = delete(dialect, tables.wait, 4)
        self._put_waits = upsert(dialect, tables.wait)
        self._put_xcoms = upsert(dialect, tables.xcom)
        self._add_transitions = insert_new(dialect, tables.transition)
        self._drop_dags = [delete(dialect, table, "dag_id") for table in tables.OF_A_DAG]
        self._drop_files = delete(dialect, tables.dag_file, 1)
        self._drop_pools = delete(dialect, tables.pool, 1)
        self._add_events = insert_new(dialect, tables.asset_event)
        self._add_aliases = insert_new(dialect, tables.asset_alias)
        self._put_records = [
            (name, upsert(dialect, table), maker(table))
            for name, table, maker in (
                ("runs", tables.dag_run, row_maker),
                ("tasks", tables.task_instance, row_maker),
                ("tries", tables.task_try, row_maker),
                ("launches", tables.launch, row_maker),
                ("calls", tables.call, plain_row_maker),
                ("dags", tables.dag, plain_row_maker),
                ("files", tables.dag_file, plain_row_maker),
                ("pools", tables.pool, plain_row_maker),
                ("backfills", tables.backfill, plain_row_maker),
                ("deliveries", tables.asset_delivery, plain_row_maker),
            )
        ]

    def writes(self, batch: Batch, xcom_rows: list[Any], wait_rows: list[Any]) -> list[Write]:
        return [
            *(Write(drop, [(dag_id,)]) for dag_id in batch.dropped_dags for drop in self._drop_dags),
            Write(self._drop_files, [(path,) for path in batch.dropped_files]),
            Write(self._drop_pools, [(name,) for name in batch.dropped_pools]),
            Write(self._drop_tasks, [astuple(key) for key in batch.dropped_tasks]),
            Write(self._drop_xcoms, [astuple(key) for key in batch.dropped_xcoms]),
            Write(self._drop_calls, [(job_id,) for job_id in batch.dropped_calls]),
            *(
                Write(statement, [make_row(record) for record in latest.values()])
                for name, statement, make_row in self._put_records
                if (latest := getattr(batch, name))
            ),
            Write(self._put_xcoms, xcom_rows),
            Write(self._drop_waits, [astuple(key) for key in batch.dropped_waits]),
            Write(self._put_waits, wait_rows),
            Write(self._add_events, event_rows(batch.events)),
            Write(self._add_aliases, alias_rows(batch.events)),
            Write(self._add_transitions, batch.transition_rows()),
            Write(self._finish_commands, [astuple(finished) for finished in batch.commands.values()]),
        ]
