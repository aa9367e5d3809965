"""What the dispatcher knows of each Ray task that it owns, and of each node."""

import asyncio
from collections.abc import Callable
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

    def wake(self) -> None:
        if self.listening is not None and not self.listening.done():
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


def level(loads: list[int], count: int) -> list[int]:
    """How many of `count` more jobs each gets, if each job goes to the one with the least."""
    shares = [0] * len(loads)
    for _ in range(count if loads else 0):
        shares[min(range(len(loads)), key=lambda place: loads[place] + shares[place])] += 1
    return shares
