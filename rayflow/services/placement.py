"""Which nodes a task may run on."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from rayflow.model.dispatch import Node
from rayflow.model.spec import DEFAULT_QUEUE, Resources

RESERVED = "rayflow/reserved"
"""A node with this label set to `true` is kept for the tasks that ask for what it has."""
NODE_ID = "ray.io/node-id"
_QUEUE = "queue:"
_RAYS_PRECISION = 10_000
_UNITS = {"CPU": "CPUs", "GPU": "GPUs"}


def with_queue_as_tag(resources: Resources, node_slots: int | None) -> Resources:
    """Each unit of the Ray resource `queue:etl` lets a node run `node_slots` tasks of that queue.

    With `None`, every queue is served.
    """
    if resources.queue == DEFAULT_QUEUE:
        return resources
    tag = {}
    if node_slots is not None:
        tag[_QUEUE + resources.queue] = max(math.floor(_RAYS_PRECISION / node_slots), 1) / _RAYS_PRECISION
    return replace(resources, queue=DEFAULT_QUEUE, custom=resources.custom | tag)


def amounts(resources: Resources) -> dict[str, float]:
    """What Ray counts, by Ray's names."""
    wanted = {"CPU": resources.num_cpus, "GPU": resources.num_gpus, "memory": resources.memory}
    return {name: amount for name, amount in (wanted | resources.custom).items() if amount}


def general_nodes(nodes: Sequence[Node]) -> Sequence[Node]:
    """Those for tasks that ask for nothing. The others stand in only while there is none."""
    with_cpus = [node for node in nodes if node.resources.get("CPU")]
    return [node for node in with_cpus if node.labels.get(RESERVED) != "true"] or with_cpus or nodes


def kept_to_general_nodes(resources: Resources, nodes: Sequence[Node]) -> Resources:
    """For a task that asks for nothing but memory or an environment, which Ray would put anywhere."""
    others = {node.node_id for node in nodes} - {node.node_id for node in general_nodes(nodes)}
    if not others or resources.label_selector or amounts(resources).keys() - {"memory"}:
        return resources
    if not fits_any(resources, general_nodes(nodes)):
        return resources
    return replace(resources, label_selector=none_of(others))


def none_of(node_ids: Iterable[str]) -> dict[str, str]:
    return {NODE_ID: f"!in({','.join(sorted(node_ids))})"}


def fits_any(resources: Resources, nodes: Sequence[Node]) -> bool:
    return any(not any(_unmet(resources, node)) for node in nodes)


def shortfall(resources: Resources, node: Node) -> str | None:
    """What the task asks for that the node could not give even if it were idle."""
    for name in _unmet(resources, node):
        if name in resources.label_selector:
            return f"it asks for a node with {_wish(resources, name)}, which this machine does not have"
        has = _amount(name, node.resources.get(name, 0))
        return f"it asks for {_wish(resources, name)}, and this machine has {has}"
    return None


def lacking(resources: Resources, nodes: Sequence[Node]) -> str:
    """What none of the nodes has or, if each thing is somewhere, all that none has together."""
    names = [*amounts(resources), *resources.label_selector]
    nowhere = [name for name in names if all(name in _unmet(resources, node) for node in nodes)]
    return " and ".join(_wish(resources, name) for name in nowhere or names)


def _unmet(resources: Resources, node: Node) -> Iterator[str]:
    for name, amount in amounts(resources).items():
        if amount > node.resources.get(name, 0):
            yield name
    for label, selector in resources.label_selector.items():
        if not _selects(selector, node.labels.get(label)):
            yield label


def _wish(resources: Resources, name: str) -> str:
    if name in resources.label_selector:
        return f"the label {name}={resources.label_selector[name]}"
    if name.startswith(_QUEUE):
        return f'the queue "{name.removeprefix(_QUEUE)}" (the Ray resource {name})'
    return _amount(name, amounts(resources)[name])


def _amount(name: str, amount: float) -> str:
    if name == "memory":
        return f"{amount / (1 << 30):.3g} GiB of memory"
    unit = _UNITS.get(name, f"of the resource {name!r}")
    return f"{amount:g} {name if amount == 1 and name in _UNITS else unit}"


def _selects(selector: str, value: str | None) -> bool:
    """Ray's selectors are `a`, `in(a,b)`, and either with `!` before it."""
    wanted = selector.removeprefix("!")
    listed = re.fullmatch(r"in\((.*)\)", wanted)
    choices = [choice.strip() for choice in listed[1].split(",")] if listed else [wanted]
    return (value in choices) != selector.startswith("!")
