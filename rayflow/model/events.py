"""What goes into the engine, and what comes out of it. An event may come late or twice."""

from msgspec import Struct

from rayflow.model.commands import Command
from rayflow.model.jobs import Job, Outcome
from rayflow.model.records import Record
from rayflow.model.values import Value


class CommandReceived(Struct, frozen=True):
    command_id: int
    command: Command


class GrantRequested(Struct, frozen=True):
    """A job that was sent with no grant has reached a worker."""

    job_id: int
    node: str


class XComPushed(Struct, frozen=True):
    job_id: int
    key: str
    value: Value


class TriggerNoted(Struct, frozen=True):
    """Something that a user should know of a trigger that is still running."""

    job_id: int
    text: str


class NodeLacked(Struct, frozen=True):
    """No live node has what a job that was sent with no grant asks for; or one has, if `lack` is empty."""

    job_id: int
    lack: str


class JobEnded(Struct, frozen=True):
    """None of the job's processes is left."""

    job_id: int
    outcome: Outcome
    node: str = ""


class CapacityChanged(Struct, frozen=True):
    slots: int | None
    """How many launches may be out at once; `None` is no limit."""


class ModeChanged(Struct, frozen=True):
    always_on: bool
    """If not, no run is made by a schedule, and only runs that have a `caller` start anything."""


Event = (
    CommandReceived
    | GrantRequested
    | XComPushed
    | TriggerNoted
    | NodeLacked
    | JobEnded
    | CapacityChanged
    | ModeChanged
)


class Stop(Struct, frozen=True):
    """End a job. A `JobEnded` follows, unless it is a trigger."""

    job_id: int
    cause: str


class Changes(Struct, frozen=True):
    """The engine's answer. The records are committed first; only then are the jobs started and stopped."""

    records: list[Record]
    jobs: list[Job]
    stops: list[Stop]
