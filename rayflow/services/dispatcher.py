"""The dispatcher owns the Ray tasks, so that they outlive a scheduler. It runs on one asyncio loop.

It holds a job from the scheduler's order until the scheduler says that the job's end is committed.
"""

import asyncio
import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from rayflow.model.dispatch import Adoption, Assignment, News, Node, Orders, Policy, Poll, Result, Standing
from rayflow.model.events import JobEnded, Stop
from rayflow.model.jobs import Attempt, Ending, Job, Outcome
from rayflow.model.spec import Resources
from rayflow.services.carriers import Carrier, NodeState, share_out
from rayflow.services.placement import (
    fits_any,
    general_nodes,
    kept_to_general_nodes,
    shortfall,
    with_queue_as_tag,
)
from rayflow.services.stranded import Stranded
from rayflow.services.unsettled import Unsettled

_REDELIVERY_SECONDS = 1.0
_NO_RESOURCES = Resources()


@dataclass(frozen=True)
class Loss:
    """Why a carrier gave no answer."""

    cause: str
    node_lives: bool


class Cluster(Protocol):
    def nodes(self) -> list[Node]: ...

    def submit(
        self,
        assignment: Assignment,
        resources: Resources,
        node_id: str | None,
        on_end: Callable[[list[Result] | Loss], None],
    ) -> Callable[[], None]:
        """Start a carrier, and give the function that cancels it. `on_end` is called later, on the loop."""

    def deliver(self, scheduler: str, results: list[Result]) -> None: ...


class Dispatcher:
    def __init__(
        self, cluster: Cluster, policy: Policy, *, name: str, scratch: str, node_slots: int, local: bool
    ) -> None:
        self._cluster = cluster
        self._policy = policy
        self._name = name
        self._scratch = scratch
        self._node_slots = node_slots
        self._local = local
        self._scheduler = ""
        self._generations: set[int] = set()
        self.all_nodes: list[Node] = []
        self._nodes: dict[str, NodeState] = {}
        """Those that take the jobs which ask for nothing."""
        self._stranded = Stranded(policy.queued_timeout)
        self._carrier_ids = itertools.count(time.time_ns())
        self._carriers: dict[int, Carrier] = {}
        self._waiting: dict[int, Job] = {}
        self._carried: dict[int, Carrier] = {}
        self._unsettled = Unsettled(
            lambda results: cluster.deliver(self._scheduler, results), _REDELIVERY_SECONDS
        )
        self._stopped: dict[int, Stop] = {}

    def adopt(self, generation: int, scheduler: str) -> Adoption | None:
        """Take orders from this leader alone from now on; `None` if a later one has come already."""
        if generation < max(self._generations, default=0):
            return None
        self._generations.add(generation)
        self._scheduler = scheduler
        self._survey()
        held = self._waiting.keys() | self._carried.keys() | self._unsettled.job_ids
        return Adoption(frozenset(held), frozenset(self._generations), self.slots)

    @property
    def slots(self) -> int:
        """A job that waits in Ray for resources, or can only run elsewhere, keeps no other from a slot."""
        slots = self._node_slots * len(self._nodes)
        if not self._local:
            general = [node.facts for node in self._nodes.values()]
            for carrier in self._carriers.values():
                asks = carrier.asks
                waits = not carrier.arrived and bool(asks.num_cpus or asks.num_gpus or asks.custom)
                slots += waits or not fits_any(asks, general)
        return slots

    @property
    def unplaced(self) -> list[Resources]:
        """What the jobs ask for that were sent here and have found no slot."""
        return [job.resources for job in self._waiting.values()]

    def standing(self) -> Standing:
        return Standing(
            max(self._generations, default=0), self.slots, self._stranded.lacks, len(self.all_nodes)
        )

    def obey(self, orders: Orders) -> None:
        if orders.generation != max(self._generations, default=None):
            return
        for job_id in orders.settled:
            self._release(job_id)
        self._unsettled.settle(orders.settled)
        holdings = (self._waiting, self._carried, self._unsettled.job_ids)
        for job in orders.jobs:
            if not any(job.job_id in held for held in holdings):
                self._accept(job)
        for stop in orders.stops:
            self._stop(stop)
        self._place()

    def halt(self, cause: str, unattended_only: bool) -> None:
        """Stop all attempts, or those of runs that no local program submitted. Their retries apply."""
        carried = (carrier.jobs[job_id] for job_id, carrier in self._carried.items())
        for job in [*self._waiting.values(), *carried]:
            spared = not isinstance(job.work, Attempt) or (unattended_only and job.work.run.caller)
            if not spared and job.job_id not in self._stopped:
                self._stop(Stop(job.job_id, cause))

    async def poll(self, poll: Poll) -> News:
        carrier = self._carriers.get(poll.carrier_id)
        if carrier is None:
            return News(self._scheduler, dismissed=True)
        carrier.arrived = True
        carrier.heard_at = time.monotonic()
        self._keep(poll.results, carrier)
        if poll.wait and not carrier.stops:
            loop = asyncio.get_running_loop()
            carrier.listening = loop.create_future()
            timer = loop.call_later(min(self._policy.lease / 6, 2), carrier.wake)
            self._place()
            await carrier.listening
            timer.cancel()
            carrier.listening = None
        news = News(self._scheduler, carrier.extra, carrier.stops)
        carrier.extra, carrier.stops = [], []
        return news

    async def keep_watch(self) -> None:
        while True:
            await asyncio.sleep(min(self._policy.lease / 6, 1))
            self.look_around()

    def look_around(self) -> None:
        """Notice what sends no event: a silent carrier, a stray result, a node that came or went."""
        now = time.monotonic()
        if not self._local:
            self._survey()
            self._fail_stranded(now)
        for carrier in list(self._carriers.values()):
            # One that has not arrived may be waiting for resources, or for a worker to start.
            if carrier.may_have_started and now > carrier.heard_at + self._policy.longest_silence:
                carrier.cancel()
                self._on_end(carrier, Loss("its Ray worker fell silent", node_lives=False))
        self._unsettled.send(self._unsettled.due_by(now))
        self._place()

    def _survey(self) -> None:
        known, self._nodes = self._nodes, {}
        before, self.all_nodes = self.all_nodes, self._cluster.nodes()
        for facts in general_nodes(self.all_nodes):
            node = known.get(facts.node_id) or NodeState(facts, suspect=not self._local)
            self._nodes[facts.node_id] = node
            if facts.node_id not in known:
                # Carriers with nothing to carry make Ray start the workers before they are needed.
                for _ in range(node.warm_workers):
                    self._submit([], node)
            elif node.suspect and not node.carriers:
                self._submit([], node)
        # Ray never fails a task that it had given to a node which fell silent, and does not say which it had.
        if {node.node_id for node in before} - {node.node_id for node in self.all_nodes}:
            for carrier in self._waiting_in_ray():
                self._recall(carrier)

    def _waiting_in_ray(self) -> list[Carrier]:
        return [one for one in self._carriers.values() if one.node is None and not one.may_have_started]

    def _recall(self, carrier: Carrier) -> None:
        """Should it arrive all the same, it is dismissed."""
        carrier.cancel()
        self._on_end(carrier, [])

    def _fail_stranded(self, now: float) -> None:
        waiting = {job_id: carrier.asks for carrier in self._waiting_in_ray() for job_id in carrier.jobs}
        for job_id, cause in self._stranded.review(waiting, self.all_nodes, now).items():
            carrier = self._carried[job_id]
            self._end([carrier.jobs[job_id]], Ending.FAILED, cause)
            self._recall(carrier)

    def _accept(self, job: Job) -> None:
        resources = with_queue_as_tag(job.resources, None if self._local else self._node_slots)
        if resources.slot_only:
            self._waiting[job.job_id] = job
        elif self._local and (lack := shortfall(resources, next(iter(self._nodes.values())).facts)):
            self._end([job], Ending.FATAL, lack)
        else:
            self._submit([job], None, kept_to_general_nodes(resources, self.all_nodes))

    def _place(self) -> None:
        if not self._waiting:
            return
        recently = time.monotonic() - self._policy.lease / 3
        # The scheduler keeps the total within the slots, but on a cluster it hears late that they fell.
        slots = None if self._local else self._node_slots
        for node, carrier, count in share_out(len(self._waiting), self._nodes.values(), recently, slots):
            jobs = [self._waiting.pop(job_id) for job_id in list(itertools.islice(self._waiting, count))]
            if carrier is None:
                self._submit(jobs, node)
            else:
                self._load(carrier, jobs)
                carrier.extra += jobs
                carrier.wake()

    def _load(self, carrier: Carrier, jobs: list[Job]) -> None:
        for job in jobs:
            carrier.jobs[job.job_id] = job
            self._carried[job.job_id] = carrier

    def _submit(self, jobs: list[Job], node: NodeState | None, resources: Resources = _NO_RESOURCES) -> None:
        carrier = Carrier(next(self._carrier_ids), node, {}, time.monotonic(), resources)
        self._carriers[carrier.carrier_id] = carrier
        self._load(carrier, jobs)
        if node is not None:
            node.carriers.append(carrier)
        assignment = Assignment(
            carrier_id=carrier.carrier_id,
            jobs=jobs,
            policy=self._policy,
            sent_at=time.time(),
            scheduler=self._scheduler,
            dispatcher=self._name,
            scratch=self._scratch,
        )
        node_id = None if node is None or self._local else node.facts.node_id
        carrier.cancel = self._cluster.submit(
            assignment, resources, node_id, lambda answer: self._on_end(carrier, answer)
        )

    def _stop(self, stop: Stop) -> None:
        if job := self._waiting.pop(stop.job_id, None):
            self._end([job], Ending.NOT_STARTED, stop.cause)
        elif carrier := self._carried.get(stop.job_id):
            self._stopped[stop.job_id] = stop
            if carrier.node is None and not carrier.may_have_started:
                self._recall(carrier)
            else:
                carrier.stops.append(stop)
                carrier.wake()

    def _on_end(self, carrier: Carrier, answer: list[Result] | Loss) -> None:
        if self._carriers.pop(carrier.carrier_id, None) is None:
            return
        carrier.wake()
        if carrier.node is not None:
            carrier.node.carriers.remove(carrier)
            carrier.node.suspect = isinstance(answer, Loss) and not answer.node_lives
        if isinstance(answer, Loss):
            self._give_up(carrier, answer)
        else:
            self._keep(answer, carrier)
            # It returned without a result for these, so it never got them.
            for job in list(carrier.jobs.values()):
                stop = self._stopped.get(job.job_id)
                self._release(job.job_id)
                if stop is None:
                    self._accept(job)
                else:
                    self._end([job], Ending.NOT_STARTED, stop.cause)
        self._place()

    def _give_up(self, carrier: Carrier, loss: Loss) -> None:
        jobs = list(carrier.jobs.values())
        if not carrier.may_have_started:
            self._end(jobs, Ending.NOT_STARTED, loss.cause)
            return
        # A retry must not overlap what is left of these, so their end is told only once that is surely gone.
        if loss.node_lives:
            delay = self._policy.kill_grace + 1
        else:
            delay = carrier.heard_at + self._policy.longest_silence - time.monotonic()
        self._end(jobs, Ending.LOST, loss.cause, delay)

    def _end(self, jobs: list[Job], ending: Ending, cause: str, delay: float = 0) -> None:
        for job in jobs:
            self._release(job.job_id)
        results = [Result(JobEnded(job.job_id, Outcome(ending=ending, cause=cause))) for job in jobs]
        if delay > 0:
            self._unsettled.keep(results, delay)
        else:
            self._unsettled.send(results)

    def _keep(self, results: list[Result], carrier: Carrier) -> None:
        """The scheduler has these already, unless it died. They go to it again unless it settles them."""
        for result in results:
            if result.ended.job_id in carrier.jobs:
                self._release(result.ended.job_id)
                self._unsettled.keep([result])

    def _release(self, job_id: int) -> None:
        self._stopped.pop(job_id, None)
        if carrier := self._carried.pop(job_id, None):
            del carrier.jobs[job_id]
