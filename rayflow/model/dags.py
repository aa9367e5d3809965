"""The DAG folder as the journal knows it."""

from datetime import datetime

from msgspec import Struct

from rayflow.model.assets import AssetSpec
from rayflow.model.dialects import AirflowVersion
from rayflow.model.schedule import Schedule, ScheduledRun
from rayflow.model.states import RunType


class FileRecord(Struct, frozen=True, kw_only=True):
    path: str
    """Below the DAG folder."""
    loaded_at: datetime
    error: str = ""
    """Why it did not load, or which of its DAGs another file defines too."""
    details: str = ""
    version_is_open: bool = False
    """Nothing says which Airflow it was written for."""


class DagRecord(Struct, frozen=True, kw_only=True):
    dag_id: str
    file: str
    version_id: str
    """The newest that loaded."""
    airflow_version: AirflowVersion | None = None
    """The one that it is scheduled under. It stays when an edit removes the proof."""
    present: bool = True
    """Its file still defines it."""
    paused: bool = True
    was_unpaused: bool = False
    """Now or ever. After that, an import from Airflow leaves its pause alone."""
    cause: str = ""
    """Why it is paused, or why it gets no scheduled runs."""
    last_run: ScheduledRun | None = None
    next_run: ScheduledRun | None = None
    hold: str = ""
    """See `FoundDag.hold`."""

    # What scheduling needs of the newest version, so that an idle DAG's spec is never read.
    read_as: AirflowVersion = AirflowVersion.THREE
    schedule: Schedule = Schedule()
    max_active_runs: int = 16
    max_consecutive_failed_runs: int = 0
    allowed_run_types: tuple[RunType, ...] | None = None
    assets: tuple[AssetSpec, ...] = ()
    """All that it declares."""
    pools: dict[str, int] = {}
    """The most slots that one of its tasks takes, by pool."""

    @property
    def due_at(self) -> datetime | None:
        """When its next scheduled run starts, unless a pause or a hold keeps that from coming."""
        return None if self.paused or self.hold or self.next_run is None else self.next_run.run_after
