"""Ties launches to the instances of a run that is read from its rows, and unties them again.

A stray is a launch whose instance was cleared while it ran. It keeps its slots until it has ended.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from rayflow.engine.clock import Clock
from rayflow.engine.journal import Journal
from rayflow.engine.state import Launch, Run
from rayflow.engine.tries import Tries
from rayflow.model.events import Stop
from rayflow.model.records import LaunchRecord
from rayflow.model.states import LaunchState, TaskState


class Strays:
    def __init__(self, clock: Clock, journal: Journal, tries: Tries) -> None:
        self._clock = clock
        self._journal = journal
        self._tries = tries
        self.runs: dict[int, Run] = {}
        """By job."""

    def tie(self, run: Run, launches: Iterable[LaunchRecord]) -> None:
        left = {launch.key: launch for launch in launches}
        for instance in run.instances() if left else ():
            if instance.finished or instance.record.state in (TaskState.RUNNING, TaskState.QUEUED):
                record = left.pop(instance.record.key, None)
                instance.launch = Launch(record, ()) if record else None
        for key, record in left.items():
            claims = self._tries.claims.of(run.task(key.task_id)) if key.task_id in run.plan.by_id else ()
            self._tries.queue.take(claims)
            run.strays[record.job_id] = Launch(record, claims)
            self.runs[record.job_id] = run
            self._journal.stops.append(Stop(record.job_id, "it was cleared"))

    def untie(self, run: Run) -> list[LaunchRecord]:
        """Take all of the run out of the queue, and give the launches that are still out."""
        launches = list(run.strays.values())
        for instance in run.busy:
            self._tries.withdraw(instance)
            launches += [instance.launch] if instance.launch else []
        for launch in launches:
            self._tries.queue.release(launch.claims)
            self._tries.launches.out.pop(launch.record.job_id, None)
            self.runs.pop(launch.record.job_id, None)
        self._tries.changed_runs.pop(run, None)
        return [launch.record for launch in launches]

    def end(self, job_id: int, node: str) -> None:
        run = self.runs.pop(job_id)
        launch = run.strays.pop(job_id)
        self._journal.launches[job_id] = replace(
            launch.record, state=LaunchState.ENDED, ended_at=self._clock.now, node=node or launch.record.node
        )
        self._tries.queue.release(launch.claims)
        if not run.strays:
            self._tries.reconsider(run)
            self._tries.changed_runs[run] = None
