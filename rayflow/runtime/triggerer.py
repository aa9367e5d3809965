"""The triggerer actor."""

import asyncio
import os
from pathlib import Path
from typing import Any

import msgspec
import ray

from rayflow.model.dispatch import Policy, TriggerOrders
from rayflow.model.leader import Service
from rayflow.runtime.uplink import RayUplink
from rayflow.services.triggerer import Triggerer
from rayflow.worker.links import public_environment
from rayflow.worker.tree import this_machine

_decode_orders = msgspec.msgpack.Decoder(TriggerOrders).decode


class TriggererActor:
    def __init__(self, policy: Policy, name: str, scratch: str) -> None:
        context: Any = ray.get_runtime_context()
        self._service = Service("triggerer", name, context.get_node_id(), os.getpid(), this_machine())
        environment = public_environment() | {"RAY_ADDRESS": context.gcs_address}
        self._triggerer = Triggerer(
            RayUplink(self._service.node, scratch=scratch), policy, Path(scratch, "triggers"), environment
        )
        self._watch: asyncio.Task[None] | None = None

    async def adopt(self, generation: int, scheduler: str) -> bytes:
        self._watch = self._watch or asyncio.create_task(self._triggerer.keep_watch())
        return msgspec.msgpack.encode(self._triggerer.adopt(generation, scheduler))

    async def obey(self, orders: bytes) -> None:
        self._triggerer.obey(_decode_orders(orders))

    async def generation(self) -> int:
        """That of the leader which it serves; 0 after a restart."""
        return self._triggerer.generation

    async def service(self) -> Service | None:
        """`None` until a leader has taken it on, since it gets no trigger before that."""
        return self._service if self._triggerer.generation else None
