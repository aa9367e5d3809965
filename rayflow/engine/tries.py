"""A task instance from ready to finished: its place in the queue, and what follows each try."""

from datetime import datetime
from functools import partial

from msgspec.structs import replace

from rayflow.engine.calls import Calls
from rayflow.engine.causes import CLEARED_TASKS_STOP, NO_FREE_SLOT
from rayflow.engine.claims import Claims
from rayflow.engine.clock import Clock, later
from rayflow.engine.journal import Journal
from rayflow.engine.launches import Launches
from rayflow.engine.limits import ReadyQueue
from rayflow.engine.retries import retry_delay
from rayflow.engine.state import Instance, Run
from rayflow.engine.waits import Waits
from rayflow.model.assets import Emission
from rayflow.model.events import Stop
from rayflow.model.jobs import Ending, Outcome
from rayflow.model.keys import TaskKey
from rayflow.model.records import Callback, TryRecord, XComsDropped
from rayflow.model.spec import Moment
from rayflow.model.states import LaunchState, TaskState
from rayflow.model.values import RETURN_VALUE, XCom

MAX_RESENDS = 3

_MOMENTS: dict[TaskState, Moment] = {
    TaskState.SUCCESS: "success",
    TaskState.SKIPPED: "skipped",
    TaskState.FAILED: "failure",
    TaskState.UP_FOR_RETRY: "retry",
}
_STATES = {Ending.SUCCESS: TaskState.SUCCESS, Ending.SKIPPED: TaskState.SKIPPED}
_PLAIN_CAUSES = {
    Ending.SKIPPED: "the task skipped itself",
    Ending.FAILED: "the task failed",
    Ending.FATAL: "the task failed, and is not to be retried",
    Ending.WAITS: "it left its worker with nothing to wait for",
    Ending.LOST: "its process was lost",
}


class Tries:
    def __init__(
        self, clock: Clock, journal: Journal, calls: Calls, slots: int | None, pools: dict[str, int] | None
    ) -> None:
        self._clock = clock
        self._journal = journal
        self._calls = calls
        self.queue = ReadyQueue[Instance](slots)
        self.claims = Claims(pools, self.queue)
        self.waits = Waits(clock, journal, self.queue, self.claims, self.make_ready)
        self._newly_ready: list[Instance] = []
        self.launches = Launches(clock, journal)
        self.changed_runs: dict[Run, None] = {}
        """Those in which something has ended, and what follows is yet to be worked out."""
        self.emitted: list[tuple[Emission, TaskKey]] = []
        """The asset updates of tries that have succeeded, yet to be made events."""

    def recover(self, instance: Instance) -> None:
        """Go on with an instance from where the journal left it."""
        state = instance.record.state
        if instance.launch:
            instance.launch.claims = self.claims.of(instance.task)
            self.queue.take(instance.launch.claims)
            self.launches.out[instance.launch.record.job_id] = instance
            instance.task.run.busy.add(instance)
            if instance.finished:
                self._journal.stops.append(Stop(instance.launch.record.job_id, instance.record.cause))
        elif state is TaskState.UP_FOR_RETRY:
            self._await_retry(instance)
        elif instance.is_asleep:
            self.waits.arm(instance)
        elif state is TaskState.SCHEDULED or instance.wait:
            self.make_ready(instance)

    def make_ready(self, instance: Instance) -> None:
        task, now = instance.task, self._clock.now
        run, spec = task.run, task.node.spec
        run.held.discard(instance)
        if run.hold or run.strays:
            self._hold(instance, run.hold or CLEARED_TASKS_STOP)
        elif spec.empty:
            instance.record = replace(instance.record, try_number=instance.record.try_number + 1)
            self._end_try(instance, TaskState.SUCCESS, "it has nothing to run", start_date=now, end_date=now)
        elif problem := self.claims.problem(spec):
            if run.record.caller:  # Somebody is waiting at a terminal.
                self.conclude(instance, TaskState.FAILED, problem)
            else:
                self._hold(instance, problem)
        else:
            date = run.record.logical_date or run.record.run_after
            rank = (-task.node.priority, date, instance.record.key.map_index, task.node.position)
            instance.ticket = self.queue.add(instance, rank, self.claims.of(task))
            run.busy.add(instance)
            self._newly_ready.append(instance)

    def _hold(self, instance: Instance, cause: str) -> None:
        run = instance.task.run
        run.busy.add(instance)
        run.held.add(instance)
        if (instance.record.state, instance.record.cause) != (TaskState.SCHEDULED, cause):
            self._journal.move(instance, TaskState.SCHEDULED, cause, due_at=None)

    def reconsider(self, run: Run, pool: str | None = None) -> None:
        """Look again at the run's ready instances, or at those in a pool, since what holds them changed."""
        for instance in list(run.busy):
            if (instance.ticket or instance in run.held) and pool in (None, instance.task.node.spec.pool):
                self.withdraw(instance)
                self.make_ready(instance)
            elif instance.is_asleep and pool == instance.task.node.spec.pool:
                self.waits.keep_claims(instance)

    def withdraw(self, instance: Instance) -> None:
        """Take an instance out of whatever it waits in."""
        self._clock.cancel(instance.timer)
        self.waits.disarm(instance)
        instance.task.run.held.discard(instance)
        if instance.ticket:
            self.queue.remove(instance.ticket)
            instance.ticket = None

    def launch_ready(self) -> None:
        for ticket in self.queue.admit():
            instance = ticket.holder
            instance.ticket = None
            record, wait = instance.record, instance.wait
            if record.try_number and not (wait and wait.record.deferral.method is not None):
                self._journal.history.append(XComsDropped(record.key))
                instance.record = replace(record, has_output=False)
            self.launches.send(instance, ticket.claims, record.try_number + (wait is None))
        # Only those left behind are journaled as scheduled, which saves the others a row.
        for instance in self._newly_ready:
            if instance.ticket and not instance.record.cause.startswith(NO_FREE_SLOT):
                limit, _ = self.queue.blocker(instance.ticket.claims) or (self.queue.slots, 1)
                cause = f"{NO_FREE_SLOT}: {limit.name} allows {limit.capacity} at once"
                self._journal.move(instance, TaskState.SCHEDULED, cause, due_at=None)
        self._newly_ready.clear()

    def end_launch(self, job_id: int, outcome: Outcome, node: str) -> None:
        instance, launch = self.launches.end(job_id, node)
        record = launch.record
        # A launch that had no grant ran no body, however it went missing.
        unstarted = outcome.ending is Ending.NOT_STARTED or (
            outcome.ending is Ending.LOST and record.state is LaunchState.SENT
        )
        reason = outcome.cause or "no worker took it"
        if unstarted and not instance.finished and record.resent < MAX_RESENDS:
            cause = f"sent again, since it did not start: {reason}"
            self.launches.send(instance, launch.claims, record.try_number, record.resent + 1, cause)
            return
        self.queue.release(launch.claims)
        if instance.finished:
            self._retire(instance)
        elif unstarted:
            cause = f"it was sent {record.resent + 1} times and never started: {reason}"
            self._end_try(instance, TaskState.FAILED, cause, end_date=self._clock.now)
        elif outcome.ending is Ending.WAITS and outcome.deferral:
            instance.record = replace(instance.record, map_label=outcome.map_label)
            self.waits.begin(instance, outcome.deferral)
        else:
            self._accept(instance, outcome)

    def _accept(self, instance: Instance, outcome: Outcome) -> None:
        record, task, ending = instance.record, instance.task, outcome.ending
        self._journal.history.extend(XCom(record.key, key, value) for key, value in outcome.xcoms.items())
        ended_at = outcome.ended_at or self._clock.now
        state, due_at = _STATES.get(ending, TaskState.FAILED), None
        if ending in (Ending.FAILED, Ending.LOST) and record.try_number <= record.max_tries:
            state = TaskState.UP_FOR_RETRY
            delay = outcome.retry_delay
            if delay is None:
                delay = retry_delay(task.node.spec, record, task.run.record.logical_date)
            due_at = later(ended_at, delay)
        if state is TaskState.SUCCESS:
            of_run = task.run.record.partition_key
            keyed = (replace(one, partition_key=one.partition_key or of_run) for one in outcome.emissions)
            self.emitted += ((emission, record.key) for emission in keyed)
        instance.record = replace(
            record,
            has_output=record.has_output or RETURN_VALUE in outcome.xcoms,
            output_length=outcome.output_length,
            skips=outcome.skips if ending in _STATES else (),
            map_label=outcome.map_label,
        )
        self._end_try(
            instance,
            state,
            outcome.cause or _PLAIN_CAUSES.get(ending, ""),
            outcome,
            start_date=record.start_date if instance.wait else outcome.started_at or record.start_date,
            end_date=ended_at,
            due_at=due_at,
        )

    def _end_try(
        self,
        instance: Instance,
        state: TaskState,
        cause: str,
        outcome: Outcome | None = None,
        **dates: datetime | None,
    ) -> None:
        self.waits.drop(instance)
        self._journal.move(instance, state, cause, **dates)
        record = instance.record
        self._journal.history.append(
            TryRecord(
                key=record.key,
                try_number=record.try_number,
                state=TaskState.FAILED if state is TaskState.UP_FOR_RETRY else state,
                start_date=record.start_date,
                end_date=record.end_date or self._clock.now,
                cause=cause,
                traceback=outcome.traceback if outcome else "",
                rendered=outcome.rendered if outcome else "",
            )
        )
        self._follow_up(instance, outcome)

    def conclude(self, instance: Instance, state: TaskState, cause: str) -> None:
        """End an unfinished instance from outside. A launch is stopped, and keeps its slots until it ends."""
        now = self._clock.now
        self.withdraw(instance)
        if instance.launch:
            self._journal.stops.append(Stop(instance.launch.record.job_id, cause))
        if instance.launch or instance.wait:
            self._end_try(instance, state, cause, end_date=now, due_at=None)
        else:
            start_date = instance.record.start_date or now
            self._journal.move(instance, state, cause, start_date=start_date, end_date=now, due_at=None)
            self._follow_up(instance, None)

    def _follow_up(self, instance: Instance, outcome: Outcome | None) -> None:
        record, run = instance.record, instance.task.run
        moment = _MOMENTS.get(record.state) if record.state else None
        # As in Airflow, only a task that skips itself hears of it.
        if moment and moment in instance.task.node.spec.callbacks and (outcome or moment != "skipped"):
            memento = outcome.memento if outcome else b""
            self._calls.ask(Callback(moment=moment, run=run.record, task=record, memento=memento))
        if record.state is TaskState.UP_FOR_RETRY:
            self._await_retry(instance)
        elif not instance.launch:
            self._retire(instance)
            if record.skips or record.state is TaskState.FAILED:
                run.just_ended.append(instance)

    def _retire(self, instance: Instance) -> None:
        run = instance.task.run
        run.busy.discard(instance)
        run.count(instance, instance.flags)
        self.changed_runs[run] = None

    def _await_retry(self, instance: Instance) -> None:
        instance.task.run.busy.add(instance)
        due_at = instance.record.due_at or self._clock.now
        instance.timer = self._clock.call_at(due_at, partial(self.make_ready, instance))
