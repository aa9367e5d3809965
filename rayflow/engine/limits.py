"""Concurrency limits, and the order in which ready work gets past them.

Tickets with the same claims form a lane. A lane that a limit blocks is parked at that limit as a whole, and
is looked at again only when the limit has room. So a full pool costs the other pools nothing.
"""

from __future__ import annotations

import heapq
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

T = TypeVar("T")

Rank = tuple[Any, ...]
"""The lowest goes first."""
_Place = tuple[Rank, int, "_Lane"]


@dataclass(slots=True, eq=False)
class Limit:
    name: str
    capacity: int | None
    used: int = 0
    parked: dict[int, list[_Place]] = field(default_factory=dict)
    """Heaps of lanes by how much they need, so that a large need does not hold up a small one."""

    def has_room(self, need: int) -> bool:
        return self.capacity is None or self.used + need <= self.capacity


Claim = tuple[Limit, int]


@dataclass(slots=True, eq=False)
class Ticket(Generic[T]):
    holder: T
    claims: tuple[Claim, ...]
    queued: bool = True


@dataclass(slots=True, eq=False)
class _Lane:
    claims: tuple[Claim, ...]
    tickets: list[tuple[Rank, int, Ticket[Any]]] = field(default_factory=list)
    size: int = 0
    place: _Place | None = None
    """Its one valid entry in a heap; any others are left to be skipped."""

    def best(self) -> Rank:
        while not self.tickets[0][2].queued:
            heapq.heappop(self.tickets)
        return self.tickets[0][0]


class ReadyQueue(Generic[T]):
    def __init__(self, slots: int | None) -> None:
        self.slots = Limit("the instance's parallelism", slots)
        """Every ticket needs one, so nothing is parked here: with none free, nothing is looked at."""
        self._lanes: dict[tuple[Claim, ...], _Lane] = {}
        self._open: list[_Place] = []
        self._order = itertools.count()

    def add(self, holder: T, rank: Rank, claims: tuple[Claim, ...]) -> Ticket[T]:
        ticket = Ticket(holder, claims)
        lane = self._lanes.get(claims)
        if lane is None:
            lane = self._lanes[claims] = _Lane(claims)
        heapq.heappush(lane.tickets, (rank, next(self._order), ticket))
        lane.size += 1
        if lane.place is None or rank < lane.place[0]:
            self._place(lane, self._open)
        return ticket

    def remove(self, ticket: Ticket[T]) -> None:
        ticket.queued = False
        lane = self._lanes[ticket.claims]
        lane.size -= 1
        if not lane.size:
            del self._lanes[ticket.claims]
            lane.tickets.clear()
            lane.place = None
            self._wake(lane.claims)

    def take(self, claims: tuple[Claim, ...]) -> None:
        self.slots.used += 1
        self.count(claims)

    def count(self, claims: tuple[Claim, ...]) -> None:
        """Take the claims, but no slot."""
        for limit, need in claims:
            limit.used += need

    def release(self, claims: tuple[Claim, ...]) -> None:
        self.slots.used -= 1
        self.discount(claims)

    def discount(self, claims: tuple[Claim, ...]) -> None:
        for limit, need in claims:
            limit.used -= need
        self._wake(claims)

    def blocker(self, claims: tuple[Claim, ...]) -> Claim | None:
        for claim in claims:
            if not claim[0].has_room(claim[1]):
                return claim
        return None

    def admit(self) -> Iterator[Ticket[T]]:
        """The tickets that fit, best first, each with its claims taken."""
        while self._open and self.slots.has_room(1):
            place = heapq.heappop(self._open)
            lane = place[2]
            if lane.place is not place:
                continue
            if blocker := self.blocker(lane.claims):
                self._place(lane, blocker[0].parked.setdefault(blocker[1], []))
            elif lane.best() != place[0]:
                self._place(lane, self._open)
            else:
                ticket = heapq.heappop(lane.tickets)[2]
                self.take(lane.claims)
                self.remove(ticket)
                if lane.size:
                    self._place(lane, self._open)
                yield ticket
            self._wake(lane.claims)

    def lacking_only_slots(self) -> Iterator[T]:
        """The holders of tickets that would all fit at once if there were slots enough. In no order."""
        promised = Counter[Limit]()
        for claims, lane in self._lanes.items():
            for _, _, ticket in lane.tickets:
                if not all(limit.has_room(promised[limit] + need) for limit, need in claims):
                    break
                if ticket.queued:
                    promised.update(dict(claims))
                    yield ticket.holder

    def _place(self, lane: _Lane, heap: list[_Place]) -> None:
        lane.place = (lane.best(), next(self._order), lane)
        heapq.heappush(heap, lane.place)

    def _wake(self, claims: tuple[Claim, ...]) -> None:
        """Reopen the best lane that each limit has room for. Once that is dealt with, it wakes the next."""
        for limit, _ in claims:
            for need, heap in limit.parked.items():
                while heap and limit.has_room(need):
                    place = heapq.heappop(heap)
                    if place[2].place is place:
                        heapq.heappush(self._open, place)
                        break

    def resize(self, limit: Limit, capacity: int | None) -> None:
        limit.capacity = capacity
        self._wake(((limit, 0),))
