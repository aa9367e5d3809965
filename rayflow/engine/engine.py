"""The engine's one public class."""

from datetime import datetime
from itertools import islice

from rayflow.engine import invariants
from rayflow.engine.archive import Archive
from rayflow.engine.assets import Assets
from rayflow.engine.backfills import Backfills
from rayflow.engine.calls import Calls
from rayflow.engine.clock import Clock
from rayflow.engine.commands import Commands
from rayflow.engine.edits import Edits
from rayflow.engine.journal import Journal
from rayflow.engine.lookout import Lookout
from rayflow.engine.parts import Parts
from rayflow.engine.registry import Registry
from rayflow.engine.runs import Runs
from rayflow.engine.schedules import Schedules
from rayflow.engine.tries import Tries
from rayflow.engine.versions import Versions
from rayflow.engine.watchers import Watchers
from rayflow.model.errors import RayflowError
from rayflow.model.events import (
    CapacityChanged,
    Changes,
    CommandReceived,
    Event,
    GrantRequested,
    JobEnded,
    ModeChanged,
    NodeLacked,
    TriggerNoted,
    XComPushed,
)
from rayflow.model.records import CommandFinished, Snapshot
from rayflow.model.requests import Ask
from rayflow.model.spec import Resources


class Engine:
    """Give it events with `handle`, then `flush`; commit the records, and only then start and stop the jobs.

    Start-up is recovery, so flush once after making it. Each engine over one journal needs a higher
    `generation` than the last, which keeps job ids unique. `ask` answers from what has been committed, and
    never fails. `validate` checks invariants at every step.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        ask: Ask,
        *,
        generation: int,
        slots: int | None,
        now: datetime,
        always_on: bool = True,
        dags_start_paused: bool = True,
        ignore_pools: bool = False,
        ignore_dates: bool = False,
        validate: bool = False,
    ) -> None:
        self._validate = validate
        self._clock = clock = Clock(now)
        self._journal = journal = Journal(clock, generation)
        self._versions = Versions(ask)
        self._calls = Calls(journal, self._versions)
        parts = Parts(clock, journal, Archive(ask, journal), self._versions, self._calls)
        self._tries = tries = Tries(
            clock, journal, self._calls, slots, None if ignore_pools else snapshot.pools
        )
        tries.claims.pools_counting_deferred.update(snapshot.pools_counting_deferred)
        self._registry = registry = Registry(parts, snapshot.dags, always_on, dags_start_paused)
        self._runs = runs = Runs(parts, tries, registry, ignore_dates)
        self._lookout = Lookout(parts.archive, journal, tries.waits, runs.active)
        self._watchers = Watchers(parts, registry)
        edits = Edits(parts, runs)
        self._assets = Assets(parts, registry, snapshot)
        self._schedules = Schedules(parts, registry, runs, self._assets)
        self._backfills = Backfills(parts, registry, runs, edits)
        self._commands = Commands(parts, tries, registry, runs, edits, self._assets, self._backfills)
        for version_id, version in snapshot.versions.items():
            self._versions.learn(version_id, version)
        self._calls.recover(snapshot.calls)
        self._backfills.recover(snapshot.backfills)
        runs.recover(snapshot)
        runs.advance()
        self._check(flushed=False)

    def handle(self, event: Event, now: datetime) -> None:
        """An event about a job that has ended, or that is unknown, changes nothing."""
        self._clock.now = now
        match event:
            case JobEnded() if event.job_id in self._tries.launches.out:
                self._tries.end_launch(event.job_id, event.outcome, event.node)
                for emission, source in self._tries.emitted:
                    self._assets.emit(emission, source)
                self._tries.emitted.clear()
            case JobEnded() if event.job_id in self._calls.unfinished:
                self._calls.end(event.job_id, event.outcome)
            case JobEnded() if event.job_id in self._runs.strays.runs:
                self._runs.strays.end(event.job_id, event.node)
            case JobEnded() if event.job_id in self._tries.waits.triggers:
                self._tries.waits.end_trigger(event.job_id, event.outcome)
            case JobEnded() if event.job_id in self._watchers.jobs:
                self._watchers.end(event.job_id, event.outcome)
            case TriggerNoted():
                self._tries.waits.note(event.job_id, event.text)
            case GrantRequested():
                self._tries.launches.grant(event.job_id, event.node)
            case XComPushed():
                self._tries.launches.push(event.job_id, event.key, event.value)
            case CommandReceived():
                self._obey(event)
            case NodeLacked():
                self._tries.launches.note_lack(event.job_id, event.lack)
            case CapacityChanged():
                self._tries.queue.resize(self._tries.queue.slots, event.slots)
            case ModeChanged():
                self._registry.set_mode(event.always_on, (key.dag_id for key in self._runs.active))
        self._runs.advance()
        self._check(flushed=False)

    def _obey(self, event: CommandReceived) -> None:
        refusal = None
        try:
            self._commands.obey(event.command_id, event.command)
        except RayflowError as error:
            refusal = str(error)
        self._journal.history.append(CommandFinished(event.command_id, refusal))

    def flush(self, now: datetime) -> Changes:
        """Fire the timers and make the runs that are due, fill the free slots, and give all changes."""
        self._clock.now = now
        while self._clock.fire_next():
            self._runs.advance()
        self._schedules.advance()
        self._backfills.advance()
        self._runs.open_some()
        self._runs.advance()
        self._tries.launch_ready()
        while self._lookout.wake_some():
            self._runs.advance()
            self._tries.launch_ready()
        self._watchers.advance()
        self._calls.send()
        self._versions.trim()
        self._check(flushed=True)
        return self._journal.take()

    @property
    def next_wakeup(self) -> datetime | None:
        """When to flush even if no event has come. It is now while a long job is being done in pieces."""
        if self._registry.to_examine or self._runs.unopened or self._backfills.pressing:
            return self._clock.now
        return self._clock.next_due

    def is_granted(self, job_id: int) -> bool:
        """Whether the job is a live launch with a grant, or a call that has not finished."""
        return self._tries.launches.is_granted(job_id) or job_id in self._calls.unfinished

    def live_jobs(self) -> set[int]:
        """The launches that are out."""
        return {*self._tries.launches.out, *self._runs.strays.runs}

    def backlog(self, most: int) -> list[Resources]:
        """What the ready tasks ask for that would start now if there were more slots."""
        queue = self._tries.queue
        held = () if queue.slots.has_room(1) else islice(queue.lacking_only_slots(), most)
        return [instance.task.node.spec.resources for instance in held]

    def callers(self) -> set[str | None]:
        """Those of the runs that have not ended."""
        return {run.record.caller for run in self._runs.active.values()}

    @property
    def idle(self) -> bool:
        """Nothing is out, and every unfinished run is held."""
        if self._tries.queue.slots.used or self._calls.unfinished or self._runs.unopened:
            return False
        return all(run.hold for run in self._runs.active.values())

    def _check(self, *, flushed: bool) -> None:
        if self._validate:
            invariants.check(self._runs, self._tries, self._calls, flushed=flushed)
