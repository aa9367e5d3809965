"""The triggerer hosts deferred tasks. It runs no user code: it supervises the processes that do.

Triggers of installed packages share one process, and a DAG's own get one for each version of its code, since
module names collide. One that blocks or crashes its process is named in its log and moved to one of its own.
"""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import msgspec

from rayflow.model.deferral import Watch
from rayflow.model.dispatch import Policy, Reply, Result, TriggerOrders
from rayflow.model.events import JobEnded
from rayflow.model.jobs import Ending, Job, Outcome, log_chunk
from rayflow.model.records import LogChunk
from rayflow.model.requests import NoteTrigger
from rayflow.services.trigger_hosts import TriggerHost
from rayflow.services.unsettled import Unsettled
from rayflow.worker.tree import describe_exit
from rayflow.worker.trigger_wire import Happenings, Instructions
from rayflow.worker.wire import Start

_LONGEST_TURN = 3
_IDLE_SECONDS = 300
_MOST_IDLE_HOSTS = 4
_MOST_CRASHES = 3
_REDELIVERY_SECONDS = 2
_encode = msgspec.msgpack.Encoder().encode
_decode_job = msgspec.msgpack.Decoder(Job).decode


class SchedulerLink(Protocol):
    node: str
    scheduler: str

    def report(self, results: list[Result]) -> None: ...

    async def ask(self, job_id: int, request: bytes) -> Reply: ...

    async def log(self, chunks: list[LogChunk]) -> None: ...


@dataclass(slots=True)
class _Held:
    job: bytes
    """Encoded, which takes a tenth of the memory."""
    host: TriggerHost
    stopped_at: float = 0
    crashes: int = 0
    logged: int = 0
    offset: int = 0


class Triggerer:
    def __init__(self, link: SchedulerLink, policy: Policy, cache: Path, environment: dict[str, str]) -> None:
        self._link = link
        self._policy = policy
        self._cache = cache
        self._environment = environment
        self._generation = 0
        self._held: dict[int, _Held] = {}
        self._stopping: set[int] = set()
        self._unsettled = Unsettled(link.report, _REDELIVERY_SECONDS)
        self._shared: dict[bytes, TriggerHost] = {}
        self._chores: set[asyncio.Task[object]] = set()
        self._unlogged: list[LogChunk] = []
        self._logging = False
        self._questions = 0

    def adopt(self, generation: int, scheduler: str) -> frozenset[int] | None:
        """Take orders from this leader alone, and say which jobs are here; `None` if a later one has come."""
        if generation < self._generation:
            return None
        self._generation, self._link.scheduler = generation, scheduler
        return frozenset(self._held.keys() | self._unsettled.job_ids)

    @property
    def generation(self) -> int:
        return self._generation

    def obey(self, orders: TriggerOrders) -> None:
        if orders.generation != self._generation:
            return
        self._unsettled.settle((*orders.settled, *orders.stops, *orders.dropped))
        for job_id in self._held.keys() & orders.dropped:
            self._release(job_id).send(Instructions(drops=[job_id]))
        for sample, jobs in orders.groups:
            fresh = {
                each: job
                for each, job in jobs.items()
                if each not in self._held and each not in self._unsettled.job_ids
            }
            host = self._shared_host(sample)
            self._held.update((job_id, _Held(job, host)) for job_id, job in fresh.items())
            self._place(list(fresh), host)
        stops: defaultdict[TriggerHost, list[int]] = defaultdict(list)
        for job_id in self._held.keys() & orders.stops:
            self._held[job_id].stopped_at = time.monotonic()
            self._stopping.add(job_id)
            stops[self._held[job_id].host].append(job_id)
        for host, job_ids in stops.items():
            host.send(Instructions(stops=job_ids))

    async def keep_watch(self) -> None:
        while True:
            await asyncio.sleep(0.5)
            now = time.monotonic()
            for host in self._shared.values():
                job_id, seconds = host.turn.read()
                # A trigger that waits for the scheduler's answer is not to blame for that.
                if seconds > _LONGEST_TURN and not self._questions:
                    host.blocked_by = job_id
                    host.kill()
            idle = sorted((host.used_at, key) for key, host in self._shared.items() if not host.jobs)
            for number, (used_at, key) in enumerate(reversed(idle)):
                if number >= _MOST_IDLE_HOSTS or now > used_at + _IDLE_SECONDS:
                    self._shared.pop(key).kill()
            overdue = [
                each for each in self._stopping if now > self._held[each].stopped_at + self._policy.kill_grace
            ]
            self._finish(dict.fromkeys(overdue, Outcome(ending=Ending.FAILED, cause="it was stopped")))
            self._unsettled.send(self._unsettled.due_by(now))

    def _shared_host(self, sample: Job) -> TriggerHost:
        assert isinstance(sample.work, Watch)
        key = _encode(
            (sample.code if sample.work.trigger.needs_bundle else None, sample.environment, sample.directory)
        )
        if key not in self._shared:
            self._shared[key] = self._start_host(sample, alone=False)
        return self._shared[key]

    def _start_host(self, sample: Job, *, alone: bool) -> TriggerHost:
        host = TriggerHost(Start(sample, self._policy, 0, {}), alone=alone)
        self._begin(self._supervise(host))
        return host

    def _begin(self, chore: Coroutine[Any, Any, object]) -> None:
        self._chores.add(task := asyncio.create_task(chore))
        task.add_done_callback(self._chores.discard)

    def _place(self, job_ids: list[int], host: TriggerHost) -> None:
        for job_id in job_ids:
            self._held[job_id].host = host
        host.jobs.update(job_ids)
        host.send(Instructions(jobs=[self._held[job_id].job for job_id in job_ids]))

    async def _supervise(self, host: TriggerHost) -> None:
        self._cache.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        code = await host.run(self._cache, self._environment, lambda news: self._hear(host, news), self._ask)
        self._shared = {key: other for key, other in self._shared.items() if other is not host}
        self._finish(
            {
                each: Outcome(ending=Ending.FAILED, cause="it was stopped")
                for each in host.jobs & self._stopping
            }
        )
        culprit = host.blocked_by or host.turn.read()[0]
        if culprit in host.jobs and not host.alone:
            blocked = f"blocked the event loop for over {_LONGEST_TURN} s"
            self._isolate(
                culprit, blocked if host.blocked_by else f"crashed its process, which {describe_exit(code)}"
            )
        # With no one to blame, all are suspects: it may be their code that does not load.
        for job_id in list(host.jobs) if host.alone or not culprit else ():
            self._held[job_id].crashes += 1
            if self._held[job_id].crashes >= _MOST_CRASHES:
                self._fail(
                    job_id, f"lost its process {_MOST_CRASHES} times; the last one {describe_exit(code)}"
                )
        if host.jobs:
            sample = host.setting.job
            self._place(
                list(host.jobs),
                self._start_host(sample, alone=True) if host.alone else self._shared_host(sample),
            )

    async def _ask(self, job_id: int, request: bytes) -> Reply:
        self._questions += 1
        try:
            return await self._link.ask(job_id, request)
        finally:
            self._questions -= 1

    def _hear(self, host: TriggerHost, news: Happenings) -> None:
        last_words = {}
        for job_id in news.output.keys() & host.jobs:
            if job_id in news.ended:
                last_words[job_id] = bytes(news.output[job_id])
            else:
                self._log(job_id, bytes(news.output[job_id]))
        self._finish({each: outcome for each, outcome in news.ended.items() if each in host.jobs}, last_words)
        for job_id in (news.evicted.keys() & host.jobs) - self._stopping:
            self._isolate(job_id, f"blocked the event loop for {news.evicted[job_id]:.1f} s in all")

    def _isolate(self, job_id: int, offence: str) -> None:
        old = self._held[job_id].host
        old.jobs.discard(job_id)
        text = f"{self._name(job_id)} {offence}; it starts again in a process of its own"
        self._log(job_id, f"{text}\n".encode())
        self._begin(self._link.ask(job_id, _encode(NoteTrigger(text))))
        self._place([job_id], self._start_host(old.setting.job, alone=True))

    def _fail(self, job_id: int, offence: str) -> None:
        cause = f"{self._name(job_id)} {offence}"
        self._finish({job_id: Outcome(ending=Ending.FAILED, cause=cause)}, {job_id: f"{cause}\n".encode()})

    def _name(self, job_id: int) -> str:
        watch = _decode_job(self._held[job_id].job).work
        assert isinstance(watch, Watch)
        return f"The trigger {watch.trigger.classpath}"

    def _finish(self, outcomes: dict[int, Outcome], last_words: dict[int, bytes] | None = None) -> None:
        results = []
        for job_id, outcome in outcomes.items():
            words = (last_words or {}).get(job_id, b"")
            if job_id in self._stopping:
                self._log(job_id, words)
            else:
                results.append(Result(JobEnded(job_id, outcome, self._link.node), self._chunk(job_id, words)))
            self._release(job_id)
        if results and self._logging:
            # Their earlier lines must get there first. `_write_logs` sends these on.
            self._unsettled.keep(results, delay=-math.inf)
        else:
            self._unsettled.send(results)

    def _release(self, job_id: int) -> TriggerHost:
        host = self._held.pop(job_id).host
        self._stopping.discard(job_id)
        host.jobs.discard(job_id)
        if host.alone:
            host.kill()
        return host

    def _chunk(self, job_id: int, data: bytes) -> LogChunk | None:
        held = self._held[job_id]
        data = data[: max(self._policy.max_log_size - held.logged, 0)]
        if not data:
            return None
        # By the clock, since the trigger may have written to this log from another triggerer before.
        offset = max(held.offset, time.time_ns())
        held.logged, held.offset = held.logged + len(data), offset + len(data)
        return log_chunk(_decode_job(held.job), offset, data)

    def _log(self, job_id: int, data: bytes) -> None:
        if chunk := self._chunk(job_id, data):
            self._unlogged.append(chunk)
            if not self._logging:
                self._logging = True
                self._begin(self._write_logs())

    async def _write_logs(self) -> None:
        while self._unlogged:
            chunks, self._unlogged = self._unlogged, []
            waiting = self._unsettled.due_by(-math.inf)
            await self._link.log(chunks)
            self._unsettled.send(waiting)
        self._logging = False
        self._unsettled.send(self._unsettled.due_by(-math.inf))
