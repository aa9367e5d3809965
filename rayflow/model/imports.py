"""History that was brought over from Airflow."""

from datetime import datetime

from msgspec import Struct

from rayflow.model.keys import TaskKey
from rayflow.model.records import RunRecord, TaskRecord, TryRecord
from rayflow.model.values import XCom

IMPORTED = "imported from Airflow"
IMPORTED_UNFINISHED = "imported from Airflow, where it had not ended"
"""Such a run is stored as failed, until the scheduler opens it again."""
IMPORT_CAUSES = (IMPORTED, IMPORTED_UNFINISHED)
"""A run has one of these for its cause until it is cleared or marked here."""


class PastRun(Struct):
    """A run with all that belongs to it."""

    run: RunRecord
    tasks: list[TaskRecord] = []
    tries: list[TryRecord] = []
    xcoms: list[XCom] = []
    notes: list[tuple[TaskKey, str]] = []
    """That of the run has an empty `task_id`."""
    consumed: list[int] = []
    """The asset events that started it."""


def imported_event_id(airflows_id: int, at: datetime) -> int:
    """Negative, since the scheduler numbers its own events from 1, and the same at each import."""
    return int(at.timestamp() * 1000) * 1000 + airflows_id % 1000 - 2**52
