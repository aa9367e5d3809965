"""A user's program's way to the instance that `rayflow start` put on a Ray cluster."""

import contextlib
import time

import msgspec
import ray
from ray.exceptions import GetTimeoutError, RayActorError

import rayflow
from rayflow.model.dispatch import Reply
from rayflow.model.errors import DatabaseUnavailableError, RayflowError
from rayflow.runtime.names import actor, cluster_schedulers

_PATIENCE_SECONDS = 30


class Gateway:
    def __init__(self) -> None:
        self._schedulers: list[str] = []

    def call(self, method: str, arguments: bytes) -> bytes:
        """Any scheduler will do. The call may be made more than once."""
        deadline, patience = time.monotonic() + _PATIENCE_SECONDS, 5.0
        while time.monotonic() < deadline:
            if not ray.is_initialized():
                raise RayflowError("this program has left the Ray cluster; call ray.init() again")
            self._schedulers = schedulers = self._schedulers or cluster_schedulers()
            with contextlib.suppress(RayActorError, ValueError, IndexError):
                asked = actor(schedulers[0]).serve.remote(rayflow.__version__, method, arguments)
                try:
                    if answer := ray.get(asked, timeout=patience):
                        return _opened(answer)
                except GetTimeoutError:
                    patience *= 4
            self._schedulers = schedulers[1:]
            time.sleep(0.2)
        raise DatabaseUnavailableError(
            "no scheduler of the cluster answers, or its database does not; on the head, see: rayflow status"
        )


def _opened(answer: bytes) -> bytes:
    reply = msgspec.msgpack.decode(answer, type=Reply)
    if reply.refusal is not None:
        raise RayflowError(reply.refusal)
    return reply.answer
