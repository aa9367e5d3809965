"""What about a Ray cluster, which somebody else may have made, puts one of rayflow's promises at risk."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import ray
from ray._private.authentication.authentication_utils import is_token_auth_enabled
from ray._private.state import state
from ray.exceptions import RayError

import rayflow
from rayflow.model.code import digest
from rayflow.sdk.configuration import configuration_file
from rayflow.services.placement import NODE_ID
from rayflow.worker.links import PRIVATE_VARIABLES

_PATIENCE_SECONDS = 30
_MONITOR = "memory_monitor_refresh_ms"
_HEAD = "node:__internal_head__"
_NODES_NAMED = 3
_Answer = tuple[str | None, str | None, list[str], str | None]


def find_risks() -> list[str]:
    """Each with its remedy. Only the nodes that are alive now are looked at."""
    nodes = [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
    risks = []
    if not is_token_auth_enabled():
        risks.append(
            "Ray's token authentication is off, so whoever reaches its ports can run code and read every "
            "Connection; start Ray with RAY_AUTH_MODE=token"
        )
    here = ray.get_runtime_context().get_node_id()
    if not any(node["NodeID"] == here and _HEAD in node["Resources"] for node in nodes):
        risks.append(
            "this is not the head node, and all work stops if it is removed; run rayflow start on the head"
        )
    return risks + _risks_of_nodes(nodes)


def _risks_of_nodes(nodes: list[dict[str, Any]]) -> list[str]:
    probe: Any = ray.remote(num_cpus=0, max_retries=0)(_make_probe())
    asked = [
        probe.options(name="rayflow: check node", label_selector={NODE_ID: node["NodeID"]}).remote()
        for node in nodes
    ]
    ray.wait(asked, num_returns=len(asked), timeout=_PATIENCE_SECONDS)
    # What `ray start --system-config` set outranks each node's variables.
    monitor = state.get_system_config().get(_MONITOR)  # type: ignore[no-untyped-call]
    places = defaultdict[str, list[str]](list)
    for node, answer in zip(nodes, asked, strict=True):
        try:
            version, own_monitor, secrets, options = ray.get(answer, timeout=0)
            found = list(_judge(version, own_monitor if monitor is None else monitor, secrets, options))
        except RayError:
            ray.cancel(answer)
            found = ["a trial task gave no answer on {}, so nothing is known of it; see: ray status"]
        for risk in found:
            places[risk].append(node["NodeManagerAddress"])
    return [risk.format(_some(addresses)) for risk, addresses in places.items()]


def options_digest() -> str:
    """Of the `airflow.cfg` that DAG code reads on this node. The file itself may hold secrets."""
    try:
        return digest(configuration_file().read_bytes())
    except OSError:
        return ""


def _make_probe() -> Callable[[], _Answer]:
    """A nested function travels by value, so it runs on a node that lacks rayflow."""

    def probe() -> _Answer:
        import importlib
        import os

        version = options = None
        with contextlib.suppress(ImportError, AttributeError):
            version = importlib.import_module("rayflow").__version__
            options = importlib.import_module("rayflow.runtime.risks").options_digest()
        secrets = sorted(os.environ.keys() & PRIVATE_VARIABLES)
        return version, os.environ.get(f"RAY_{_MONITOR}"), secrets, options

    return probe


def _judge(version: str | None, monitor: object, secrets: list[str], options: str | None) -> Iterator[str]:
    if version != rayflow.__version__:
        has = f"rayflow {version}" if version else "no rayflow"
        yield f"Ray's Python has {has} on {{}}, where tasks may fail; install rayflow {rayflow.__version__}"
    if str(monitor) != "0":
        yield (
            "Ray's memory monitor is on, on {}: one greedy task can make it kill every task and service "
            f"there; start Ray with RAY_{_MONITOR}=0, as rayflow limits each task's memory itself"
        )
    if secrets:
        yield (
            f"Ray was started with {' and '.join(secrets)} in its environment on {{}}, where any Ray task "
            "can read that; give it to rayflow start alone"
        )
    if options not in (None, options_digest()):
        yield (
            "tasks on {} do not read the airflow.cfg that DAG files are loaded with here, so its settings do "
            "not hold for them; put the same file in the home that Ray was started with there"
        )


def _some(addresses: list[str]) -> str:
    named = sorted(set(addresses))
    more = len(named) - _NODES_NAMED
    return ", ".join(named[:_NODES_NAMED]) + (f" and {more} more" if more > 0 else "")
