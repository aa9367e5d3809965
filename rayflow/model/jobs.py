"""A job is one process's worth of user code, a launch or a call; an outcome is how it ended."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from rayflow.model.assets import Emission
from rayflow.model.code import Code
from rayflow.model.deferral import Watch
from rayflow.model.keys import TaskKey
from rayflow.model.records import Callback, LogChunk, RunRecord, TaskRecord, TimetableQuestion
from rayflow.model.schedule import ScheduledRun
from rayflow.model.spec import Input, Resources
from rayflow.model.values import Value, XCom
from rayflow.model.waits import Deferral, WaitRecord, Wakeup


class Attempt(Struct, frozen=True, kw_only=True, tag="attempt"):
    """Run the body of a task instance."""

    run: RunRecord
    task: TaskRecord
    timeout: float | None = None
    """The seconds that are left of the try's `execution_timeout`."""
    inputs: dict[Input, tuple[XCom, ...]] = {}
    """Some of the task's known inputs, each with all of its map indexes. The rest must be asked for."""
    wait: WaitRecord | None = None
    """If the try goes on after a wait: that wait, with its wake-up."""


class Job(Struct, frozen=True, kw_only=True):
    job_id: int
    work: Attempt | Callback | TimetableQuestion | Watch
    code: Code
    resources: Resources
    granted: bool
    """If not, the job asks for its grant once it has reached a worker, and starts only if it gets one."""
    shares_process: bool = False
    environment: bytes | None = None
    """Packed, that of the local program that submitted the run; otherwise the job has the node's."""
    directory: str | None = None

    @property
    def run(self) -> RunRecord | None:
        return None if isinstance(self.work, TimetableQuestion) else self.work.run

    @property
    def dag_id(self) -> str:
        return self.work.run.key.dag_id if isinstance(self.work, Attempt | Callback) else self.work.dag_id


def log_chunk(job: Job, offset: int, data: bytes) -> LogChunk:
    """Part of a job's output. A callback adds to the log of the try that it follows."""
    task = None if isinstance(job.work, TimetableQuestion) else job.work.task
    if task is None:
        key = TaskKey(job.dag_id, job.run.key.run_id if job.run else "", "")
        return LogChunk(key, 0, job.job_id, offset, data)
    return LogChunk(task.key, task.try_number, job.job_id, offset, data)


class Ending(StrEnum):
    SUCCESS = "success"
    SKIPPED = "skipped"
    FAILED = "failed"
    """The task's retries apply."""
    FATAL = "fatal"
    """The task fails whatever retries it has left."""
    WAITS = "waits"
    """The try goes on later; see `Outcome.deferral`."""
    LOST = "lost"
    """It may have started, it runs no longer, and its result is unknown. The task's retries apply."""
    NOT_STARTED = "not_started"
    """Its body is known never to have started, so it may be sent again at no cost."""


class Outcome(Struct, frozen=True, kw_only=True, omit_defaults=True):
    ending: Ending
    cause: str = ""
    """One line, such as `ValueError: no rows`."""
    traceback: str = ""
    started_at: datetime | None = None
    ended_at: datetime | None = None
    xcoms: dict[str, Value] = {}
    """The return value and its parts, by key; committed with the state."""
    output_length: int | None = None
    retry_delay: float | None = None
    """What the task's `retry_policy` chose, in place of its `retry_delay` and backoff."""
    skips: tuple[str, ...] = ()
    emissions: tuple[Emission, ...] = ()
    """Each update of an asset, declared or added as it ran. They count only if it succeeded."""
    rendered: str = ""
    map_label: str | None = None
    runs: tuple[ScheduledRun, ...] = ()
    """The answer to a `TimetableQuestion`. Fewer than were asked for means that there are no more."""
    deferral: Deferral | None = None
    wakeup: Wakeup | None = None
    """Of a trigger that has fired."""
    memento: bytes = b""
    """What the attempt leaves for its callbacks, such as its exception. Only they can read it."""
