"""What the scheduler, the dispatcher and the carriers tell each other.

A carrier is one Ray task. It carries one job or, when jobs outnumber the warm workers, several.
"""

from msgspec import Struct

from rayflow.model.events import JobEnded, Stop
from rayflow.model.jobs import Job
from rayflow.model.records import LogChunk


class Policy(Struct, frozen=True, kw_only=True):
    """The settings that reach a node. There is nothing secret among them."""

    lease: float
    kill_grace: float
    load_timeout: float
    max_log_size: int
    max_value_size: int
    max_task_memory: int | None = None
    queued_timeout: float = float("inf")
    base_url: str | None = None
    fork: bool = True
    """Whether a job's process may be a plain fork of its template. Only Linux does so."""

    @property
    def longest_silence(self) -> float:
        """How long after its lease was last renewed a job is surely dead."""
        return self.lease + self.kill_grace + 1


class Node(Struct, frozen=True):
    node_id: str
    resources: dict[str, float]
    labels: dict[str, str]


class Adoption(Struct, frozen=True):
    """What a dispatcher tells the scheduler that has just begun to lead."""

    held: frozenset[int]
    """The jobs whose end it has yet to report."""
    generations: frozenset[int]
    """The leaders that it has served. A job of theirs that it does not hold was never sent."""
    slots: int | None


class Standing(Struct, frozen=True):
    """What a dispatcher answers when its scheduler looks in on it."""

    generation: int
    """That of the leader which it serves; 0 after a restart."""
    slots: int
    stranded: dict[int, str]
    """The jobs that no live node could run, each with what it asks for in vain."""
    nodes: int = 0


class Orders(Struct, frozen=True):
    generation: int
    jobs: list[Job]
    stops: list[Stop]
    settled: list[int]
    """The jobs whose end is committed."""


class TriggerOrders(Struct, frozen=True):
    generation: int
    groups: list[tuple[Job, dict[int, bytes]]] = []
    """Encoded jobs by id, which have no environment, with a sample job that has the one they share."""
    stops: list[int] = []
    """Their tasks no longer wait, so `on_kill` is called. Nothing is reported of them."""
    dropped: list[int] = []
    """These have ended or moved, and go quietly."""
    settled: list[int] = []


class Result(Struct, frozen=True):
    ended: JobEnded
    log: LogChunk | None = None
    """The end of the job's log, to be committed with its state."""


class Assignment(Struct, frozen=True, kw_only=True):
    """The argument of a carrier."""

    carrier_id: int
    jobs: list[Job]
    policy: Policy
    sent_at: float
    """By the dispatcher's wall clock."""
    scheduler: str
    dispatcher: str
    scratch: str
    """A folder, private to this instance, that the node's agents may make and use."""


class Poll(Struct, frozen=True):
    """A carrier that is still running asks for news, which renews its lease."""

    carrier_id: int
    results: list[Result]
    """A second copy, in case the scheduler died before it committed the first."""
    wait: bool


class News(Struct, frozen=True):
    scheduler: str
    jobs: list[Job] = []
    stops: list[Stop] = []
    dismissed: bool = False
    """The carrier was given up for lost. It must start nothing and stop everything."""


class Reply(Struct, frozen=True, tag="reply"):
    """The answer to a request: its encoded value, or why it was refused."""

    answer: bytes = b""
    refusal: str | None = None
