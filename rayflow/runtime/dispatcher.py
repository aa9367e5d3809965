"""The dispatcher actor, and the Ray cluster as the dispatcher sees it."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import msgspec
import ray
from ray.exceptions import RayError, RuntimeEnvSetupError, WorkerCrashedError

from rayflow.model.dispatch import Assignment, Node, Orders, Policy, Poll, Result, Standing
from rayflow.model.jobs import Attempt, Job
from rayflow.model.keys import UNMAPPED
from rayflow.model.spec import Resources
from rayflow.runtime.options import ray_options
from rayflow.runtime.task import carry
from rayflow.runtime.uplink import RayUplink
from rayflow.services.demand import wishes
from rayflow.services.dispatcher import Dispatcher, Loss

if TYPE_CHECKING:
    from rayflow.runtime.autoscaler import Autoscaler

_encode = msgspec.msgpack.Encoder().encode
_decode_orders = msgspec.msgpack.Decoder(Orders).decode
_decode_poll = msgspec.msgpack.Decoder(Poll).decode
_decode_results = msgspec.msgpack.Decoder(list[Result]).decode

# Ray would otherwise run a task again after a crash, or to rebuild a lost result.
_carry: Any = ray.remote(num_cpus=0, max_retries=0)(carry)


class _RayCluster:
    def nodes(self) -> list[Node]:
        alive = [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
        return [Node(node["NodeID"], node["Resources"], node["Labels"]) for node in alive]

    def submit(
        self,
        assignment: Assignment,
        resources: Resources,
        node_id: str | None,
        on_end: Callable[[list[Result] | Loss], None],
    ) -> Callable[[], None]:
        loop = asyncio.get_running_loop()
        try:
            options = ray_options(resources, node_id)
            ref = _carry.options(name=_task_name(assignment.jobs), **options).remote(_encode(assignment))
        except (ValueError, TypeError) as error:
            loop.call_soon(on_end, Loss(f"Ray refused its options: {error}", node_lives=True))
            return lambda: None
        ref.future().add_done_callback(lambda done: loop.call_soon_threadsafe(on_end, _answer(done.result)))
        return lambda: ray.cancel(ref, force=True)

    def deliver(self, scheduler: str, results: list[Result]) -> None:
        RayUplink("", scheduler).report(results)


def _task_name(jobs: list[Job]) -> str:
    """How the Ray dashboard lists it."""
    if not jobs:
        return "rayflow: warm up"
    work = jobs[0].work
    what = "call"
    if isinstance(work, Attempt):
        key = work.task.key
        index = "" if key.map_index == UNMAPPED else f"[{key.map_index}]"
        what = f"{key.task_id}{index} try {work.task.try_number}"
    return f"{jobs[0].dag_id}.{what}" + (f" and {len(jobs) - 1} more" if len(jobs) > 1 else "")


def _answer(result: Callable[[], bytes]) -> list[Result] | Loss:
    try:
        return _decode_results(result())
    except WorkerCrashedError:
        return Loss("its Ray worker died", node_lives=True)
    except RuntimeEnvSetupError as error:
        lines = [line.strip() for line in str(error).splitlines() if line.strip()]
        telling = [line for line in lines if "error" in line.lower()] or lines
        return Loss(f"Ray could not set up its runtime_env: {telling[-1]}", node_lives=True)
    except RayError as error:
        said = [type(error).__name__, *str(error).strip().splitlines()[-1:]]
        return Loss(f"Ray reported {': '.join(said)}", node_lives=False)


class DispatcherActor:
    def __init__(self, policy: Policy, name: str, scratch: str, node_slots: int, local: bool) -> None:
        self._dispatcher = Dispatcher(
            _RayCluster(), policy, name=name, scratch=scratch, node_slots=node_slots, local=local
        )
        self._watch: asyncio.Task[None] | None = None
        self._node_slots = node_slots
        self._autoscaler: Autoscaler | None = None

    async def adopt(self, generation: int, scheduler: str) -> bytes:
        self._watch = self._watch or asyncio.create_task(self._dispatcher.keep_watch())
        return _encode(self._dispatcher.adopt(generation, scheduler))

    async def obey(self, orders: bytes) -> None:
        self._dispatcher.obey(_decode_orders(orders))

    async def poll(self, poll: bytes) -> bytes:
        return _encode(await self._dispatcher.poll(_decode_poll(poll)))

    async def halt(self, cause: str, unattended_only: bool) -> None:
        self._dispatcher.halt(cause, unattended_only)

    async def standing(self) -> Standing:
        return self._dispatcher.standing()

    async def want(self, held: list[Resources]) -> None:
        """Ask the autoscaler for room for the work that waits for a slot."""
        from rayflow.runtime.autoscaler import Autoscaler  # A local instance never needs it.

        self._autoscaler = self._autoscaler or Autoscaler()
        nodes, held = self._dispatcher.all_nodes, held + self._dispatcher.unplaced
        await asyncio.to_thread(self._autoscaler.want, wishes(held, nodes, self._node_slots), nodes)
