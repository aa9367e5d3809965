"""Work that waits for a slot, in the autoscaler's terms. What waits in Ray, the autoscaler sees by itself."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from rayflow.model.dispatch import Node
from rayflow.model.spec import Resources
from rayflow.services.placement import NODE_ID, RESERVED, amounts, general_nodes, none_of, with_queue_as_tag

_MOST_WISHES = 128
"""The rest follow as nodes come."""


def wishes(held: Sequence[Resources], nodes: Sequence[Node], node_slots: int) -> list[Resources]:
    """Requests that only nodes which are yet to join can meet, and which would make room for `held`.

    Ray knows nothing of slots, so a node's worth of them is asked for as a node's worth of CPUs.
    """
    if not held:
        return []
    cpus = max(min(node.resources.get("CPU", 0) for node in general_nodes(nodes)), 1)
    asks = [with_queue_as_tag(replace(one, runtime_env={}), node_slots) for one in held]
    whole_nodes = math.ceil(sum(one.slot_only for one in asks) / node_slots)
    wanted = [Resources(num_cpus=cpus, label_selector={RESERVED: "!true"})] * whole_nodes
    for one in asks:
        if not one.slot_only and NODE_ID not in one.label_selector:
            wanted.append(one if amounts(one) else replace(one, num_cpus=cpus / node_slots))
    new = none_of(node.node_id for node in nodes)
    return [replace(one, label_selector=one.label_selector | new) for one in wanted[:_MOST_WISHES]]
