"""Tells Ray's autoscaler of the work that waits for a slot.

Version 2 drops the whole of a `request_resources` that the cluster cannot grow to meet, so a long backlog
would bring no node at all. It gets Ray tasks that do nothing, and that only a new node can run. Version 1
cannot tell those from tasks that fit already, but meets as much of a request as it can.
"""

import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec
import ray
from ray.autoscaler.sdk import request_resources
from ray.autoscaler.v2.utils import is_autoscaler_v2

from rayflow.model.dispatch import Node
from rayflow.model.spec import Resources
from rayflow.runtime.options import ray_options
from rayflow.services.placement import amounts, general_nodes

_NAME = "rayflow: room for waiting tasks"
_placeholder: Any = ray.remote(num_cpus=0, max_retries=0)(lambda: None)


class Autoscaler:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._placed: dict[bytes, list[Any]] = defaultdict(list)
        # A request outlives the process that made it.
        self._has_request = ray.get_runtime_context().was_current_actor_reconstructed

    def want(self, wishes: Sequence[Resources], nodes: Sequence[Node]) -> None:
        """These take the place of the wishes before."""
        with self._lock:
            if is_autoscaler_v2():
                self._place(wishes)
            elif wishes or self._has_request:
                # It is a floor on the whole cluster. Ray keeps one, so only our own is ever withdrawn.
                present = [{"CPU": node.resources.get("CPU", 0)} for node in general_nodes(nodes)]
                request_resources(bundles=[*present, *map(amounts, wishes)] if wishes else [])
                self._has_request = bool(wishes)

    def _place(self, wishes: Sequence[Resources]) -> None:
        before, self._placed = self._placed, defaultdict(list)
        for wish in wishes:
            shape = msgspec.msgpack.encode(wish)
            kept = before[shape].pop() if before[shape] else None
            self._placed[shape].append(kept or _placeholder.options(name=_NAME, **ray_options(wish)).remote())
        for refs in before.values():
            for ref in refs:
                ray.cancel(ref)
