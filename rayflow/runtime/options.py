"""What a task asks for, as the options of a Ray task."""

from typing import Any

from rayflow.model.spec import Resources
from rayflow.services.placement import NODE_ID


def ray_options(resources: Resources, node_id: str | None = None) -> dict[str, Any]:
    options = {
        "num_cpus": resources.num_cpus,
        "num_gpus": resources.num_gpus,
        "memory": resources.memory,
        "resources": resources.custom,
        "label_selector": {NODE_ID: node_id} if node_id else resources.label_selector,
        "runtime_env": resources.runtime_env,
        # Ray fills a node by its CPUs and GPUs, so it would heap the tasks that take neither on one.
        "scheduling_strategy": not (resources.num_cpus or resources.num_gpus or resources.slot_only)
        and "SPREAD",
    }
    return {name: value for name, value in options.items() if value}
