"""The dispatcher and the triggerers, as the leading scheduler sees them."""

import contextlib
import time

import msgspec
import ray
from ray.exceptions import GetTimeoutError, RayActorError, RayError

from rayflow.model.dispatch import Adoption, Orders, Standing, TriggerOrders
from rayflow.model.errors import NotLeaderError
from rayflow.model.events import CapacityChanged, NodeLacked
from rayflow.model.leader import instance_of
from rayflow.runtime.names import actor, names_of
from rayflow.services.scheduler import RunnerLostError, Scheduler
from rayflow.services.trigger_pool import TriggerPool

_WATCH_SECONDS = 0.5
_SILENT_SECONDS = 5
"""A triggerer that does not answer for this long loses its triggers to the others."""
_NOTHING_TOLD = Standing(0, 0, {})
_encode = msgspec.msgpack.Encoder().encode


class RayRunner:
    def __init__(self, dispatcher: str, scheduler: str) -> None:
        self._dispatcher = dispatcher
        self._scheduler = scheduler
        self._pool: TriggerPool | None = None
        """That of the current term."""
        self.nodes = 0

    @property
    def has_triggers(self) -> bool:
        return self._pool is not None and self._pool.has_triggers

    def adopt(self, generation: int) -> Adoption:
        self._pool = None
        try:
            answer = ray.get(actor(self._dispatcher).adopt.remote(generation, self._scheduler))
        except RayActorError as error:
            raise RunnerLostError("the dispatcher does not answer") from error
        adoption: Adoption | None = msgspec.msgpack.decode(answer, type=Adoption | None)
        if adoption is None:
            raise NotLeaderError("the dispatcher serves a later leader")
        self._pool = TriggerPool(generation, _send_to_triggerer)
        return adoption

    def obey(self, orders: Orders) -> None:
        if (pool := self._pool) is not None:
            orders = pool.take(orders)
        if orders.jobs or orders.stops or orders.settled:
            actor(self._dispatcher).obey.remote(_encode(orders))

    def abandon(self) -> None:
        actor(self._dispatcher).halt.remote("another instance took over the database", unattended_only=False)

    def watch_dispatcher(self, scheduler: Scheduler, on_cluster: bool) -> None:
        """Tell the scheduler of the dispatcher and its nodes, and the dispatcher of the backlog."""
        told = _NOTHING_TOLD
        while True:
            time.sleep(2 * _WATCH_SECONDS)
            if (pool := self._pool) is None:
                continue
            with contextlib.suppress(RayError, NotLeaderError):
                standing: Standing = ray.get(actor(self._dispatcher).standing.remote())
                if standing.generation == pool.generation:
                    _tell(scheduler, standing, told if told.generation == pool.generation else _NOTHING_TOLD)
                    told, self.nodes = standing, standing.nodes
                    if on_cluster:
                        ray.get(actor(self._dispatcher).want.remote(scheduler.backlog()))
                elif pool is self._pool:
                    self._pool = None
                    scheduler.post(RunnerLostError("the dispatcher has restarted, or serves another"))

    def watch_triggerers(self) -> None:
        rounds = 0
        names: list[str] = []
        while True:
            if (pool := self._pool) is not None:
                if rounds % 4 == 0 or not pool.members():
                    names = names_of("triggerer", instance_of(self._scheduler))
                for name in pool.members().union(names):
                    self._check_triggerer(pool, name)
                rounds += 1
            time.sleep(_WATCH_SECONDS)

    def _check_triggerer(self, pool: TriggerPool, name: str) -> None:
        try:
            if name in pool.members():
                if ray.get(actor(name).generation.remote(), timeout=_SILENT_SECONDS) == pool.generation:
                    return
                pool.leave(name)
            answer = ray.get(actor(name).adopt.remote(pool.generation, self._scheduler), timeout=1)
        except (RayActorError, GetTimeoutError, ValueError):
            pool.leave(name)
            return
        if (held := msgspec.msgpack.decode(answer, type=frozenset[int] | None)) is not None:
            pool.join(name, held)


def _tell(scheduler: Scheduler, now: Standing, before: Standing) -> None:
    if now.slots != before.slots:
        scheduler.post(CapacityChanged(now.slots))
    for job_id in now.stranded.keys() | before.stranded.keys():
        if (lack := now.stranded.get(job_id, "")) != before.stranded.get(job_id):
            scheduler.post(NodeLacked(job_id, lack))


def _send_to_triggerer(name: str, orders: TriggerOrders) -> None:
    actor(name).obey.remote(_encode(orders))
