"""What a user asks of the scheduler. Each is a durable row before it is anything else."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from rayflow.model.assets import AssetEvent, Emission
from rayflow.model.backfills import Backfill
from rayflow.model.dags import FileRecord
from rayflow.model.keys import RunKey, TaskKey
from rayflow.model.pools import PoolRecord
from rayflow.model.schedule import ScheduledRun
from rayflow.model.states import RunState, RunType, TaskState

RUN_EXISTS = "the run exists already"
"""How the refusal of a `TriggerRun` for that reason begins."""


class TriggerRun(Struct, frozen=True, kw_only=True, tag="trigger_run"):
    """Create a manual run, unless one with this key exists."""

    key: RunKey
    version_id: str
    run_after: datetime
    logical_date: datetime | None = None
    data_interval_start: datetime | None = None
    data_interval_end: datetime | None = None
    conf: dict[str, Any] = {}
    caller: str | None = None
    run_type: RunType = RunType.MANUAL
    partition_key: str | None = None
    if_exists: Literal["ignore", "refuse", "clear", "clear_failed"] = "ignore"
    """For all but the first, a run with the same logical date counts as the same run."""


class CancelRun(Struct, frozen=True, kw_only=True, tag="cancel_run"):
    key: RunKey
    cause: str = "cancelled"


class FoundDag(Struct, frozen=True, omit_defaults=True):
    dag_id: str
    version_id: str
    hold: str = ""
    """Why it may have no scheduled runs: its Airflow version is open, and the two would differ on them."""


class FileLoaded(Struct, frozen=True):
    file: FileRecord
    dags: tuple[FoundDag, ...] | None
    """All that the file defines now. `None` if it failed to load: its last good DAGs stay as they are."""


class SyncFiles(Struct, frozen=True, kw_only=True, tag="sync_files"):
    """News from the DAG processor. It has stored the versions, and no `dag_id` is in two files."""

    loaded: tuple[FileLoaded, ...] = ()
    removed: tuple[str, ...] = ()


class PauseDag(Struct, frozen=True, kw_only=True, tag="pause_dag"):
    dag_id: str
    paused: bool


class DeleteDag(Struct, frozen=True, kw_only=True, tag="delete_dag"):
    dag_id: str


class SetPool(Struct, frozen=True, kw_only=True, tag="set_pool"):
    pool: PoolRecord


class DeletePool(Struct, frozen=True, kw_only=True, tag="delete_pool"):
    name: str


class Choice(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Some of a run's task instances."""

    tasks: tuple[tuple[str, int | None], ...] | None = None
    """Task ids, each with a map index or `None` for all. `None` is every task."""
    upstream: bool = False
    downstream: bool = False
    states: tuple[TaskState, ...] | None = None
    """Only those in one of these states."""


class ClearTasks(Struct, frozen=True, kw_only=True, tag="clear_tasks"):
    choices: tuple[tuple[RunKey, Choice], ...]
    version_id: str | None = None
    """The version that the runs move to."""
    caller: str | None = None
    """That of the run whose task asks."""


class SetTaskStates(Struct, frozen=True, kw_only=True, tag="set_task_states"):
    choices: tuple[tuple[RunKey, Choice], ...]
    state: TaskState
    caller: str | None = None


class SetRunState(Struct, frozen=True, kw_only=True, tag="set_run_state"):
    key: RunKey
    state: RunState


class StartBackfill(Struct, frozen=True, kw_only=True, tag="start_backfill"):
    """The backfill's id is the command's."""

    backfill: Backfill


class CancelBackfill(Struct, frozen=True, kw_only=True, tag="cancel_backfill"):
    """Make no more runs. Those that have started go on."""

    backfill_id: int


class ReportAsset(Struct, frozen=True, kw_only=True, tag="report_asset"):
    emission: Emission


class Respond(Struct, frozen=True, kw_only=True, tag="respond"):
    """A person's answer to a task that waits for one."""

    key: TaskKey
    options: tuple[str, ...]
    params: dict[str, Any] = {}
    user: str


class TakeOver(Struct, frozen=True, kw_only=True, tag="take_over"):
    """Go on with a DAG where Airflow left off. Its history is stored already. A repeat changes nothing."""

    dag_id: str
    version_id: str
    file: str
    last_run: ScheduledRun | None = None
    paused: bool | None = None
    """`None` leaves it as it is."""
    cause: str = ""
    """Why it is paused."""
    unfinished: tuple[str, ...] = ()
    """The runs to open again."""
    queued: tuple[AssetEvent, ...] = ()


Command = (
    TriggerRun
    | CancelRun
    | SyncFiles
    | PauseDag
    | DeleteDag
    | SetPool
    | DeletePool
    | ClearTasks
    | SetTaskStates
    | SetRunState
    | StartBackfill
    | CancelBackfill
    | ReportAsset
    | Respond
    | TakeOver
)
