"""The launches that are out, each from its sending to its end, and their grants."""

from msgspec.structs import replace

from rayflow.engine.causes import NO_FREE_WORKER, NO_NODE
from rayflow.engine.clock import Clock
from rayflow.engine.journal import Journal
from rayflow.engine.limits import Claim
from rayflow.engine.state import Instance, Launch
from rayflow.engine.waits import time_left
from rayflow.model.jobs import Attempt, Job
from rayflow.model.records import LaunchRecord
from rayflow.model.states import LaunchState, TaskState
from rayflow.model.values import RETURN_VALUE, Value, XCom


class Launches:
    def __init__(self, clock: Clock, journal: Journal) -> None:
        self._clock = clock
        self._journal = journal
        self.out: dict[int, Instance] = {}

    def send(
        self, instance: Instance, claims: tuple[Claim, ...], try_number: int, resent: int = 0, cause: str = ""
    ) -> None:
        run, spec, now = instance.task.run, instance.task.node.spec, self._clock.now
        granted, wait = spec.resources.slot_only, instance.wait
        self._journal.move(
            instance,
            TaskState.RUNNING if granted else TaskState.QUEUED,
            cause or ("" if granted else NO_FREE_WORKER),
            try_number=try_number,
            start_date=instance.record.start_date if wait else now if granted else None,
            end_date=None,
            due_at=None,
            has_output=bool(wait) and instance.record.has_output,
            output_length=None,
            skips=(),
        )
        job_id = self._journal.new_job_id()
        record = self._journal.launches[job_id] = LaunchRecord(
            job_id=job_id,
            key=instance.record.key,
            try_number=try_number,
            state=LaunchState.GRANTED if granted else LaunchState.SENT,
            sent_at=now,
            granted_at=now if granted else None,
            resent=resent,
        )
        instance.launch = Launch(record, claims)
        self.out[job_id] = instance
        timeout = time_left(instance, now)
        work = Attempt(
            run=run.record, task=instance.record, timeout=timeout, wait=wait.record if wait else None
        )
        self._journal.jobs[job_id] = Job(
            job_id=job_id,
            work=work,
            code=run.plan.code,
            resources=spec.resources,
            granted=granted,
            shares_process=spec.isolation == "shared",
        )

    def is_granted(self, job_id: int) -> bool:
        instance = self.out.get(job_id)
        return bool(instance and instance.launch and instance.launch.record.state is LaunchState.GRANTED)

    def grant(self, job_id: int, node: str) -> None:
        instance, now = self.out.get(job_id), self._clock.now
        if instance and instance.launch and instance.record.state is TaskState.QUEUED:
            launch = instance.launch
            launch.record = replace(launch.record, state=LaunchState.GRANTED, granted_at=now, node=node)
            self._journal.launches[job_id] = launch.record
            self._journal.move(instance, TaskState.RUNNING, "", start_date=instance.record.start_date or now)

    def note_lack(self, job_id: int, lack: str) -> None:
        instance, cause = self.out.get(job_id), f"{NO_NODE} {lack}" if lack else NO_FREE_WORKER
        if instance and instance.record.state is TaskState.QUEUED and instance.record.cause != cause:
            self._journal.move(instance, TaskState.QUEUED, cause)

    def push(self, job_id: int, key: str, value: Value) -> None:
        if not self.is_granted(job_id):
            return
        instance = self.out[job_id]
        self._journal.history.append(XCom(instance.record.key, key, value))
        if key == RETURN_VALUE and not instance.finished:
            instance.record = replace(instance.record, has_output=True)
            self._journal.tasks[instance.record.key] = instance.record

    def end(self, job_id: int, node: str) -> tuple[Instance, Launch]:
        """The launch is given as it was before."""
        instance = self.out.pop(job_id)
        launch, instance.launch = instance.launch, None
        assert launch is not None
        self._journal.launches[job_id] = replace(
            launch.record, state=LaunchState.ENDED, ended_at=self._clock.now, node=node or launch.record.node
        )
        return instance, launch
