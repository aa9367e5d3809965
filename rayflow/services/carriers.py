"""What the dispatcher knows of each Ray task that it owns and of each node, and which takes the next jobs."""

import asyncio
import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from rayflow.model.dispatch import Node
from rayflow.model.events import Stop
from rayflow.model.jobs import Job
from rayflow.model.spec import Resources

_MOST_WARM_WORKERS = 8


@dataclass(eq=False)
class Carrier:
    carrier_id: int
    node: "NodeState | None"
    """Where it holds a warm worker; `None` for one that carries a job with resources of its own."""
    jobs: dict[int, Job]
    """Those that have not ended."""
    heard_at: float
    asks: Resources
    cancel: Callable[[], None] = lambda: None
    arrived: bool = False
    stops: list[Stop] = field(default_factory=list)
    listening: asyncio.Future[None] | None = None
    extra: list[Job] = field(default_factory=list)

    @property
    def may_have_started(self) -> bool:
        """One that has a job with no grant polls before it asks for that."""
        return self.arrived or all(job.granted for job in self.jobs.values())

    @property
    def listens(self) -> bool:
        return self.listening is not None and not self.listening.done()

    def wake(self) -> None:
        if self.listening is not None and self.listens:
            self.listening.set_result(None)


@dataclass(eq=False)
class NodeState:
    facts: Node
    carriers: list[Carrier] = field(default_factory=list)
    suspect: bool = False
    """It is new or has lost a carrier, and none has been there and back since."""

    def answers(self, since: float) -> bool:
        return not self.suspect and all(carrier.heard_at > since for carrier in self.carriers)

    @property
    def warm_workers(self) -> int:
        return min(max(int(self.facts.resources.get("CPU", 0)), 2), _MOST_WARM_WORKERS)

    @property
    def load(self) -> int:
        return sum(len(carrier.jobs) for carrier in self.carriers)

    def takers(self) -> list[Carrier | None]:
        """Idle carriers and free warm workers, which are `None`, or failing those the busy carriers."""
        listening = [carrier for carrier in self.carriers if carrier.listens]
        if (free := self.warm_workers - len(self.carriers)) <= 0:
            return [*listening]
        return [*(carrier for carrier in listening if not carrier.jobs), *[None] * free]


def share_out(
    count: int, nodes: Collection[NodeState], recently: float, slots: int | None
) -> Iterator[tuple[NodeState, Carrier | None, int]]:
    """Who takes how many of `count` jobs, with no more than `slots` on a node. Some jobs may be left."""
    # Ray takes a minute to give up on a frozen node, and each job sent there meanwhile would lose a try.
    answering = [node for node in nodes if node.answers(since=recently)]
    emptiest_first = sorted(answering or nodes, key=lambda node: node.load)
    for nodes_left, node in zip(range(len(emptiest_first), 0, -1), emptiest_first, strict=True):
        if not count:
            return
        share, takers = math.ceil(count / nodes_left), node.takers()
        share = share if slots is None else min(share, slots - node.load)
        loads = [len(carrier.jobs) if carrier else 0 for carrier in takers]
        for carrier, taken in zip(takers, _level(loads, share), strict=True):
            if taken:
                count -= taken
                yield node, carrier, taken


def _level(loads: list[int], count: int) -> list[int]:
    """How many of `count` more jobs each gets, if each job goes to the one with the least."""
    shares = [0] * len(loads)
    for _ in range(count if loads else 0):
        shares[min(range(len(loads)), key=lambda place: loads[place] + shares[place])] += 1
    return shares
