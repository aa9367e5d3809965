"""One scheduler's time as the leader. Each step feeds the engine, commits, and only then acts."""

import sys
import time
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Protocol, TypeVar

from msgspec.structs import replace

from rayflow.engine import Engine
from rayflow.model.commands import TriggerRun
from rayflow.model.dispatch import Adoption, Orders, Result
from rayflow.model.events import (
    CapacityChanged,
    CommandReceived,
    GrantRequested,
    JobEnded,
    ModeChanged,
    NodeLacked,
    TriggerNoted,
    XComPushed,
)
from rayflow.model.jobs import Attempt, Ending, Job, Outcome
from rayflow.model.records import LaunchRecord, Record, RunRecord
from rayflow.model.requests import Request
from rayflow.model.spec import Resources
from rayflow.model.states import FINISHED_RUN_STATES, LaunchState
from rayflow.services.answers import look_up
from rayflow.services.callers import Callers
from rayflow.services.inputs import RecentValues
from rayflow.services.items import Items
from rayflow.services.outages import patiently
from rayflow.store import Store

if TYPE_CHECKING:
    from rayflow.services.figures import Figures

T = TypeVar("T")

_MOST_BACKLOG = 1000
"""The autoscaler hears of this many more tasks than there are slots for; of the rest, as nodes come."""


class Runner(Protocol):
    """Whatever runs jobs: the dispatcher on Ray, or this very process."""

    def adopt(self, generation: int) -> Adoption: ...

    def obey(self, orders: Orders) -> None: ...


@dataclass(frozen=True)
class Question:
    """An event whose sender waits to hear, after the commit, whether its job holds a grant."""

    event: GrantRequested | XComPushed | TriggerNoted
    granted: Future[bool]


@dataclass(frozen=True)
class CheckCommands:
    done: Future[None] | None = None
    """Set once every command that was stored before this message is carried out and committed."""
    made_at: float = field(default_factory=time.monotonic)


@dataclass(frozen=True)
class GetBacklog:
    done: Future[list[Resources]]


Message = Result | Question | CheckCommands | CapacityChanged | ModeChanged | NodeLacked | GetBacklog


class Term:
    def __init__(
        self,
        store: Store,
        runner: Runner,
        generation: int,
        *,
        callers: Callers,
        parallelism: int | None,
        longest_silence: float,
        always_on: bool,
        dags_start_paused: bool = True,
        ignore_pools: bool = False,
        ignore_dates: bool = False,
        figures: "Figures | None" = None,
    ) -> None:
        """Start-up is recovery: read the unfinished work, and adopt the jobs that are still running."""
        self._store = store
        self._runner = runner
        self._generation = generation
        self._callers = callers
        self._figures = figures
        self._parallelism = parallelism
        self._values = RecentValues(store)
        self.items = Items(store)
        adoption = runner.adopt(generation)
        snapshot = patiently(store.journal.snapshot)
        self._engine = Engine(
            snapshot,
            self._ask,
            generation=generation,
            slots=self._slots(adoption.slots),
            now=_now(),
            always_on=always_on,
            dags_start_paused=dags_start_paused,
            ignore_pools=ignore_pools,
            ignore_dates=ignore_dates,
        )
        self._has_ordered = False
        """The first orders go even if empty: the triggerers then drop what they do not name."""
        self._orphans: list[JobEnded] = []
        """Launches lost with an earlier dispatcher. They count as running until their lease is out."""
        self._orphans_dead_at = time.monotonic() + longest_silence
        for launch in snapshot.launches:
            if launch.job_id not in adoption.held:
                self._account_for(launch, adoption)

    @property
    def idle(self) -> bool:
        return self._engine.idle

    def seconds_to_wait(self) -> float:
        wakeup = self._engine.next_wakeup
        seconds = float("inf") if wakeup is None else (wakeup - _now()).total_seconds()
        if self._orphans:
            seconds = min(seconds, self._orphans_dead_at - time.monotonic())
        return max(seconds, 0)

    def step(self, messages: list[Message]) -> None:
        """Handle all that has arrived in one transaction. Raises `NotLeaderError` once the term is over."""
        now = _now()
        records: list[Record] = []
        checks = [message for message in messages if isinstance(message, CheckCommands)]
        for message in messages:
            match message:
                case Result(ended, last_lines):
                    self._engine.handle(ended, now)
                    records += [last_lines] if last_lines else []
                case Question(event):
                    self._engine.handle(event, now)
                case CapacityChanged(slots):
                    self._engine.handle(CapacityChanged(self._slots(slots)), now)
                case ModeChanged() | NodeLacked():
                    self._engine.handle(message, now)
                case GetBacklog(done):
                    room = (self._parallelism or sys.maxsize) - len(self._engine.live_jobs())
                    done.set_result(self._engine.backlog(min(max(room, 0), _MOST_BACKLOG)))
        # After the results, so that a command meets the run as its author saw it, or later.
        callers = self._take_commands(now) if checks else set()
        while self._orphans and time.monotonic() >= self._orphans_dead_at:
            self._engine.handle(self._orphans.pop(), now)
        changes = self._engine.flush(now)
        records += changes.records
        if records:
            began = time.monotonic()
            patiently(lambda: self._store.journal.commit(self._generation, records))
            if self._figures is not None:
                self._figures.commits.append((time.monotonic() - began, records))

        self._values.note(records)
        self.items.note(records)
        settled = [message.ended.job_id for message in messages if isinstance(message, Result)]
        if changes.jobs or changes.stops or settled or not self._has_ordered:
            self._has_ordered = True
            jobs = [self._equip(job) for job in changes.jobs]
            self._runner.obey(Orders(self._generation, jobs, changes.stops, settled))
        for message in messages:
            if isinstance(message, Question):
                message.granted.set_result(self._engine.is_granted(message.event.job_id))
        self._forget_callers(callers, records)
        for check in checks:
            if self._figures is not None:
                self._figures.lags.append(time.monotonic() - check.made_at)
            if check.done is not None:
                check.done.set_result(None)

    def _slots(self, of_nodes: int | None) -> int | None:
        return min((limit for limit in (self._parallelism, of_nodes) if limit is not None), default=None)

    def _account_for(self, launch: LaunchRecord, adoption: Adoption) -> None:
        if launch.state is LaunchState.SENT or launch.job_id >> 32 in adoption.generations:
            outcome = Outcome(ending=Ending.NOT_STARTED, cause="the scheduler restarted before it was sent")
            self._engine.handle(JobEnded(launch.job_id, outcome), _now())
        else:
            outcome = Outcome(ending=Ending.LOST, cause="the dispatcher or the whole Ray cluster was lost")
            self._orphans.append(JobEnded(launch.job_id, outcome))

    def _take_commands(self, now: datetime) -> set[str]:
        """Gives the callers that the commands name."""
        commands = patiently(self._store.commands.pending)
        for command_id, command in commands:
            self._engine.handle(CommandReceived(command_id, command), now)
        return {one.caller for _, one in commands if isinstance(one, TriggerRun) and one.caller}

    def _ask(self, request: Request[T], /) -> T:
        answer: T = patiently(lambda: look_up(self._store, request))
        return answer

    def _equip(self, job: Job) -> Job:
        work = job.work
        if isinstance(work, Attempt):
            key, version_id = work.task.key, work.run.version_id
            job = replace(
                job, work=replace(work, inputs=patiently(lambda: self._values.for_task(key, version_id)))
            )
        if caller := self._callers.get(job.run.caller if job.run else None):
            job = replace(job, environment=caller.packed, directory=caller.directory)
        return job

    def _forget_callers(self, callers: set[str], records: Iterable[Record]) -> None:
        """A run that a task triggers shares its caller, and may outlast the run that it came from."""
        for record in records:
            if isinstance(record, RunRecord) and record.state in FINISHED_RUN_STATES and record.caller:
                callers.add(record.caller)
        for caller in callers - self._engine.callers() if callers else ():
            self._callers.remove(caller)


def _now() -> datetime:
    return datetime.now(UTC)
