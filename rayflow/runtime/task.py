"""The Ray remote task. It runs no user code: its jobs run in processes forked outside Ray."""

import asyncio
import functools
import os
from pathlib import Path
from typing import Any

import msgspec
import ray

from rayflow.model.code import digest
from rayflow.model.dispatch import Assignment
from rayflow.runtime import nested
from rayflow.runtime.uplink import RayUplink
from rayflow.worker.carrier import Carrier
from rayflow.worker.links import Links, public_environment

_PER_TASK_VARIABLES = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES")
_OWN_AGENTS_SECONDS = 600
"""How long the agent of a `runtime_env` stays idle. Over time, a node may meet any number of those."""
_encode = msgspec.msgpack.Encoder().encode
_decode_assignment = msgspec.msgpack.Decoder(Assignment).decode


@functools.cache
def _worker(scratch: str) -> tuple[asyncio.AbstractEventLoop, Links, str]:
    """What lasts as long as the Ray worker, which has one node and one `runtime_env` for life."""
    context: Any = ray.get_runtime_context()
    node = context.get_node_id()
    agent = digest(f"{node}{context.get_runtime_env_string()}".encode())[:12]
    environment = {
        name: value for name, value in public_environment().items() if name not in _PER_TASK_VARIABLES
    }
    environment["RAY_ADDRESS"] = context.gcs_address
    environment.setdefault("RAY_RUNTIME_ENV_HOOK", f"{nested.__name__}.{nested.prepare.__name__}")
    environment[nested.INHERITED] = context.get_runtime_env_string()
    patience = _OWN_AGENTS_SECONDS if context.runtime_env else float("inf")
    links = Links(Path(scratch) / agent, os.getppid(), environment, patience)
    links.start_agent()
    return asyncio.new_event_loop(), links, node


def carry(encoded: bytes) -> bytes:
    assignment = _decode_assignment(encoded)
    loop, links, node = _worker(assignment.scratch)
    variables = {}
    if any(job.resources.num_gpus for job in assignment.jobs):
        variables = {name: os.environ[name] for name in _PER_TASK_VARIABLES if name in os.environ}
    uplink = RayUplink(node, assignment.scheduler, assignment.dispatcher, assignment.scratch)
    carrier = Carrier(assignment, links, uplink, variables)
    return _encode(loop.run_until_complete(carrier.run()))
