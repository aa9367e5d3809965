"""Finds the instance's actors by name. A name, unlike a handle, costs nothing to send.

A name is `kind-instance-suffix`, and is never used for a second actor, so a handle can be kept for good.
"""

import functools
import secrets
from typing import Any

import ray

from rayflow.model.leader import instance_of

NAMESPACE = "rayflow"
_CLUSTER = "cluster"
"""How the name begins of an instance that `rayflow start` makes."""


def new_name(kind: str, instance: str) -> str:
    return f"{kind}-{instance}-{secrets.token_hex(3)}"


def new_instance() -> str:
    return secrets.token_hex(4)


def cluster_instance() -> str:
    """The one that is on this cluster already, or else a new one."""
    return next(map(instance_of, names_of("dispatcher", _CLUSTER)), _CLUSTER + new_instance())


def cluster_schedulers() -> list[str]:
    return names_of("scheduler", _CLUSTER)


def names_of(kind: str, instance: str) -> list[str]:
    listed: Any = ray.util.list_named_actors(all_namespaces=True)
    ours = (each["name"] for each in listed if each["namespace"] == NAMESPACE)
    return sorted(name for name in ours if name.startswith(f"{kind}-{instance}"))


@functools.cache
def actor(name: str) -> Any:
    """Raises `ValueError` if there is none."""
    return ray.get_actor(name, namespace=NAMESPACE)
