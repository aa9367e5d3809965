"""The net effect of some records: each row is written once, however often they changed it."""

from collections.abc import Sequence
from typing import Any, assert_never

from msgspec.structs import astuple

from rayflow.model.assets import AssetEvent
from rayflow.model.backfills import BackfillRecord
from rayflow.model.dags import DagRecord, FileRecord
from rayflow.model.keys import TaskKey
from rayflow.model.pools import PoolRecord
from rayflow.model.records import (
    CallFinished,
    CallRecord,
    CommandFinished,
    DagDropped,
    Delivery,
    FileDropped,
    LaunchRecord,
    LogChunk,
    PoolDropped,
    Record,
    RunRecord,
    TaskDropped,
    TaskRecord,
    Transition,
    TryRecord,
    XComsDropped,
)
from rayflow.model.states import FINISHED_RUN_STATES
from rayflow.model.values import XCom
from rayflow.model.waits import WaitDropped, WaitRecord
from rayflow.store.statements import Values


class Batch:
    """Drop first and write second, and the result is that of applying the records in order.

    A `DagDropped` is the exception: it removes only what earlier commits wrote.
    """

    def __init__(self, records: Sequence[Record]) -> None:
        self.runs: dict[Any, RunRecord] = {}
        self.tasks: dict[TaskKey, TaskRecord] = {}
        self.tries: dict[Any, TryRecord] = {}
        self.launches: dict[int, LaunchRecord] = {}
        self.calls: dict[int, CallRecord] = {}
        self.xcoms: dict[TaskKey, dict[str, XCom]] = {}
        self.waits: dict[TaskKey, WaitRecord] = {}
        self.dropped_waits: list[TaskKey] = []
        self.commands: dict[int, CommandFinished] = {}
        self.transitions: list[Transition] = []
        self.logs: list[LogChunk] = []
        self.dropped_tasks: list[TaskKey] = []
        self.dropped_xcoms: list[TaskKey] = []
        self.dropped_calls: list[int] = []
        self.dags: dict[str, DagRecord] = {}
        self.files: dict[str, FileRecord] = {}
        self.pools: dict[str, PoolRecord] = {}
        self.backfills: dict[int, BackfillRecord] = {}
        self.deliveries: dict[tuple[str, int, str], Delivery] = {}
        self.events: list[AssetEvent] = []
        self.dropped_dags: list[str] = []
        self.dropped_files: list[str] = []
        self.dropped_pools: list[str] = []
        self.ends_a_wait = False
        """It finishes a command or a run, which a client may be waiting for."""
        for record in records:
            self._add(record)

    def transition_rows(self) -> list[Values]:
        """Only this process can send them again, so its own hash will do for a fingerprint."""
        seen: dict[Values, int] = {}
        rows: list[Values] = []
        for fields in map(astuple, self.transitions):
            count = seen[fields] = seen.get(fields, 0) + 1
            rows.append((*fields, hash((fields, count))))
        return rows

    def _add(self, record: Record) -> None:
        match record:
            case Transition():
                self.transitions.append(record)
            case TaskRecord():
                self.tasks[record.key] = record
            case LaunchRecord():
                self.launches[record.job_id] = record
            case TryRecord():
                self.tries[record.key, record.try_number] = record
            case XCom():
                self.xcoms.setdefault(record.task, {})[record.key] = record
            case LogChunk():
                self.logs.append(record)
            case RunRecord():
                self.runs[record.key] = record
                self.ends_a_wait |= record.state in FINISHED_RUN_STATES
            case CommandFinished():
                self.commands[record.command_id] = record
                self.ends_a_wait = True
            case WaitRecord():
                self.waits[record.key] = record
            case WaitDropped():
                self.waits.pop(record.key, None)
                self.dropped_waits.append(record.key)
            case CallRecord():
                self.calls[record.job_id] = record
            case CallFinished():
                self.calls.pop(record.job_id, None)
                self.dropped_calls.append(record.job_id)
            case TaskDropped():
                self.tasks.pop(record.key, None)
                self.dropped_tasks.append(record.key)
            case XComsDropped():
                self.xcoms.pop(record.key, None)
                self.dropped_xcoms.append(record.key)
            case DagRecord():
                self.dags[record.dag_id] = record
            case DagDropped():
                self.dropped_dags.append(record.dag_id)
            case FileRecord():
                self.files[record.path] = record
            case FileDropped():
                self.files.pop(record.path, None)
                self.dropped_files.append(record.path)
            case PoolRecord():
                self.pools[record.name] = record
            case PoolDropped():
                self.pools.pop(record.name, None)
                self.dropped_pools.append(record.name)
            case BackfillRecord():
                self.backfills[record.backfill_id] = record
            case AssetEvent():
                self.events.append(record)
            case Delivery():
                self.deliveries[record.dag_id, record.event_id, record.partition_key] = record
            case _:
                assert_never(record)
