"""What a Ray task does: it hands its jobs to guardians and speaks for them to the rest of the instance."""

import asyncio
import time
from typing import Protocol

from rayflow.model.dispatch import Assignment, News, Poll, Reply, Result
from rayflow.model.errors import RayflowError
from rayflow.model.events import JobEnded
from rayflow.model.jobs import Ending, Job, Outcome, log_chunk
from rayflow.model.records import LogChunk
from rayflow.worker.links import Link, Links
from rayflow.worker.window import Window
from rayflow.worker.wire import Asked, Begun, Finished, Halt, Logged, Renew, Start

_QUIET_SECONDS = 0.025
"""A carrier that ends sooner than this never calls the dispatcher."""
_FRESH_SECONDS = 1.0
_LINGER_SECONDS = 0.1
"""While jobs wait for their turn here, results wait this long at most, so that one call reports several."""
_ENDED_TO_LEFT = 3
"""Those that are left keep the cores busy until the scheduler has answered the report with more."""


class Uplink(Protocol):
    """The way to the dispatcher and the scheduler. Calls to the scheduler wait while it restarts."""

    node: str
    scheduler: str

    async def poll(self, poll: Poll) -> News | None:
        """`None` if the dispatcher cannot be reached."""

    def report(self, results: list[Result]) -> None: ...

    async def grant(self, job_id: int) -> bool: ...

    async def ask(self, job_id: int, request: bytes) -> Reply: ...

    async def log(self, chunks: list[LogChunk]) -> None: ...


class Carrier:
    def __init__(
        self, assignment: Assignment, links: Links, uplink: Uplink, variables: dict[str, str]
    ) -> None:
        self._assignment = assignment
        self._policy = assignment.policy
        self._links = links
        self._uplink = uplink
        self._variables = variables
        self._lease_ends = 0.0
        self._running: dict[int, asyncio.Task[None]] = {}
        self._guardians: dict[int, Link] = {}
        self._halted: dict[int, str] = {}
        self._unreported: list[Result] = []
        self._uncopied: list[Result] = []
        self._changed = asyncio.Event()
        self._shares = False
        """Whether the latest job shares its process."""
        self._window = Window(self._changed.set)
        self._linger: asyncio.TimerHandle | None = None

    async def run(self) -> list[Result]:
        """Run until no job is left, and give the results of which the dispatcher has no copy yet."""
        if not await self._confirm():
            return []
        polling = asyncio.create_task(self._keep_polling())
        try:
            while self._running or await self._more_comes():
                await self._changed.wait()
                self._changed.clear()
                self._collect()
        finally:
            polling.cancel()
            for task in self._running.values():  # Only a fault leaves any.
                task.cancel()
        return self._uncopied

    async def _more_comes(self) -> bool:
        """Jobs that share a process are too short to pay for a Ray task each, so wait for more."""
        if self._shares:
            timer = asyncio.get_running_loop().call_later(_QUIET_SECONDS, self._changed.set)
            await self._changed.wait()
            timer.cancel()
        return bool(self._running)

    async def _confirm(self) -> bool:
        """Take on the first jobs, unless the dispatcher may have given this carrier up on its way here."""
        assignment = self._assignment
        fresh = abs(time.time() - assignment.sent_at) < min(_FRESH_SECONDS, self._policy.lease / 4)
        if fresh and all(job.granted for job in assignment.jobs):
            self._lease_ends = time.monotonic() + self._policy.lease * 3 / 4
        elif not await self._poll(wait=False):
            return False
        self._take_on(assignment.jobs)
        return True

    def _take_on(self, jobs: list[Job]) -> None:
        for job in jobs:
            self._shares = job.shares_process
            self._running[job.job_id] = task = asyncio.create_task(self._carry(job))
            task.add_done_callback(lambda _: self._changed.set())

    def _collect(self) -> None:
        for job_id in [job_id for job_id, task in self._running.items() if task.done()]:
            self._running.pop(job_id).result()
        window = self._window
        if self._shares:  # Such a job ends in less time than a report takes.
            is_due = not (window.waiting or window.placed)
        else:
            is_due = len(self._unreported) > _ENDED_TO_LEFT * window.waiting
        if self._unreported and is_due:
            self._report()
        elif self._unreported and self._linger is None:
            self._linger = asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._report)

    def _report(self) -> None:
        if self._linger is not None:
            self._linger.cancel()
            self._linger = None
        self._uplink.report(self._unreported)
        self._unreported = []

    async def _keep_polling(self) -> None:
        await asyncio.sleep(0 if self._shares else _QUIET_SECONDS)
        while True:
            if not await self._poll(wait=True):
                await asyncio.sleep(self._policy.lease / 30)

    async def _poll(self, wait: bool) -> bool:
        asked_at = time.monotonic()
        copies = list(self._uncopied)
        news = await self._uplink.poll(Poll(self._assignment.carrier_id, copies, wait))
        if news is None:
            return False
        del self._uncopied[: len(copies)]
        self._uplink.scheduler = news.scheduler
        renewed = 0.0 if news.dismissed else asked_at + self._policy.lease
        if news.dismissed or renewed > self._lease_ends + self._policy.lease / 8:
            self._lease_ends = renewed
            for link in self._guardians.values():
                link.send(Renew(renewed))
        self._take_on(news.jobs)
        for stop in news.stops:
            self._halted[stop.job_id] = stop.cause
            if stop.job_id in self._guardians:
                self._guardians[stop.job_id].send(Halt(stop.cause))
        return not news.dismissed

    async def _carry(self, job: Job) -> None:
        async with self._window.turn():
            finished = await self._run(job)
        last = log_chunk(job, finished.log.offset, finished.log.data) if finished.log else None
        result = Result(JobEnded(job.job_id, finished.outcome, self._uplink.node), last)
        self._halted.pop(job.job_id, None)
        self._unreported.append(result)
        self._uncopied.append(result)

    async def _run(self, job: Job) -> Finished:
        if not (job.granted or await self._uplink.grant(job.job_id)):
            return _not_started("its grant was refused")
        try:
            for key in self._links.keys_to_try(job, self._policy.fork):
                idle = self._links.take_idle(key)
                finished = idle and await self._offer(job, idle)
                if finished := finished or await self._offer(job, await self._links.connect(key)):
                    return finished
        except (OSError, RayflowError) as error:
            return _not_started(f"its node could not start a process: {error}")
        return _not_started("its node could not start a process")

    async def _offer(self, job: Job, link: Link) -> Finished | None:
        """Run the job under this guardian; `None` if that went away and the job never began."""
        if job.job_id in self._halted:
            self._links.put_idle(link)
            return _not_started(self._halted[job.job_id])
        try:
            finished = await self._converse(job, link)
        except BaseException:
            link.close()  # Losing its carrier makes a guardian end its job.
            raise
        finally:
            self._guardians.pop(job.job_id, None)
        if not link.closed:
            self._links.put_idle(link)
        return finished

    async def _converse(self, job: Job, link: Link) -> Finished | None:
        begun = False
        lease_ends = self._lease_ends
        link.send(Start(job, self._policy, lease_ends, self._variables))
        while message := await link.receive():
            match message:
                case Begun():
                    # Not sooner: a failed write throws away what is unread, which might be `Begun`.
                    begun = True
                    self._guardians[job.job_id] = link
                    if self._lease_ends != lease_ends:
                        link.send(Renew(self._lease_ends))
                    if job.job_id in self._halted:
                        link.send(Halt(self._halted[job.job_id]))
                case Asked(request):
                    link.send(await self._uplink.ask(job.job_id, request))
                case Logged(offset, data):
                    await self._uplink.log([log_chunk(job, offset, data)])
                case Finished():
                    return message
        return (
            Finished(Outcome(ending=Ending.LOST, cause="its guardian process was killed")) if begun else None
        )


def _not_started(cause: str) -> Finished:
    return Finished(Outcome(ending=Ending.NOT_STARTED, cause=cause))
