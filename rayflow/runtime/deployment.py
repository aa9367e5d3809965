"""Puts an instance's actors on the Ray that this process is connected to."""

import contextlib
import sys
from typing import Any

import ray
from ray.exceptions import ActorDiedError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rayflow.model.dispatch import Policy
from rayflow.runtime.dispatcher import DispatcherActor
from rayflow.runtime.layout import Layout
from rayflow.runtime.names import NAMESPACE, cluster_instance, names_of, new_instance, new_name
from rayflow.runtime.scheduler import SchedulerActor, SchedulerStatus
from rayflow.runtime.triggerer import TriggererActor
from rayflow.services.callers import Caller
from rayflow.settings import Settings


class Deployment:
    """Ray starts an actor again when it dies. Those of a cluster are detached, and outlive this process."""

    def __init__(
        self, settings: Settings, layout: Layout, scratch: str, host: Caller | None, always_on: bool
    ) -> None:
        self._layout = layout
        self._scratch = scratch
        self._instance = cluster_instance() if layout.detached else new_instance()
        self._policy = policy = Policy(
            lease=settings.lease,
            kill_grace=settings.kill_grace,
            load_timeout=settings.load_timeout,
            max_log_size=settings.max_log_size,
            max_value_size=settings.max_value_size,
            max_task_memory=settings.max_task_memory,
            queued_timeout=settings.queued_timeout,
            base_url=settings.url_for_links,
            fork=sys.platform == "linux",
        )
        self._actors: dict[str, dict[str, Any]] = {
            kind: {name: ray.get_actor(name, NAMESPACE) for name in names_of(kind, self._instance)}
            for kind in ("dispatcher", "scheduler", "triggerer")
        }
        self._asked: dict[str, Any] = {}
        for name, options in self._missing("dispatcher", 1):
            # Every running carrier keeps one poll open.
            self._start(DispatcherActor, name, options | {"max_concurrency": 100_000})(
                policy, name, scratch, settings.node_slots, host is not None
            )
        (dispatcher,) = self._actors["dispatcher"]
        for name, options in self._missing("scheduler", layout.schedulers):
            # The settings go as an argument, since Ray copies the environment into every process.
            self._start(SchedulerActor, name, options | {"max_concurrency": 16})(
                settings, name, dispatcher, host, policy.longest_silence, always_on
            )

    def status(self, always_on: bool) -> list[SchedulerStatus]:
        """Tell the schedulers their mode, and give the answers that come. Raises if one cannot start."""
        answers = []
        for name, scheduler in self._actors["scheduler"].items():
            # One question at a time, or a frozen scheduler would gather a pile of them.
            asked = self._asked.pop(name, None) or scheduler.status.remote(always_on)
            if not ray.wait([asked], timeout=1)[0]:
                self._asked[name] = asked
                continue
            try:
                answers.append(ray.get(asked))
            except RayError as error:
                if isinstance(error, ActorDiedError) and error.actor_init_failed:
                    raise
        # Most private runs defer nothing, so their triggerer waits until it is needed.
        if any(always_on or answer.has_triggers for answer in answers):
            for name, options in self._missing("triggerer", self._layout.triggerers):
                self._start(TriggererActor, name, options)(self._policy, name, self._scratch)
        return answers

    def halt_unattended(self) -> None:
        for dispatcher in self._actors["dispatcher"].values():
            dispatcher.halt.remote("rayflow was stopped while it ran", unattended_only=True)

    def restart(self) -> None:
        """Give the schedulers and triggerers new processes, with the code that is installed now."""
        for each in (*self._actors["scheduler"].values(), *self._actors["triggerer"].values()):
            ray.kill(each, no_restart=False)

    def stop(self) -> None:
        """The leader gives up the lead, so that the next one need not wait for its lease."""
        stopped = [scheduler.stop.remote() for scheduler in self._actors["scheduler"].values()]
        ray.wait(stopped, num_returns=len(stopped), timeout=5)
        if self._layout.ray_address is not None:
            ray.wait(
                [dispatcher.want.remote([]) for dispatcher in self._actors["dispatcher"].values()], timeout=5
            )
        if self._layout.detached:
            for each in (each for actors in self._actors.values() for each in actors.values()):
                with contextlib.suppress(RayError):
                    ray.kill(each)

    def _missing(self, kind: str, count: int) -> list[tuple[str, dict[str, Any]]]:
        """A name and a place for each actor that is still to be made."""
        if len(self._actors[kind]) >= count:
            return []
        here = ray.get_runtime_context().get_node_id()
        # The dispatcher's death ends every attempt, so it stays with this process. So does all of a private
        # instance, whose home folder is here. The rest go round the nodes, and elsewhere if theirs is lost.
        roams = self._layout.detached and kind != "dispatcher"
        alive: Any = ray.nodes() if roams else []  # type: ignore[no-untyped-call]
        nodes = [here, *(node["NodeID"] for node in alive if node["Alive"] and node["NodeID"] != here)]
        places = (nodes[number % len(nodes)] for number in range(len(self._actors[kind]), count))
        # Ray ignores a soft affinity, and picks any node, for an actor that asks for no resource at all.
        token = {"memory": 1 << 20} if roams else {}
        strategies = (NodeAffinitySchedulingStrategy(place, soft=roams) for place in places)
        return [(new_name(kind, self._instance), {"scheduling_strategy": one, **token}) for one in strategies]

    def _start(self, kind: type, name: str, options: dict[str, Any]) -> Any:
        def start(*arguments: object) -> None:
            actor_class: Any = ray.remote(kind)
            self._actors[name.partition("-")[0]][name] = actor_class.options(
                name=name,
                namespace=NAMESPACE,
                lifetime="detached" if self._layout.detached else None,
                num_cpus=0,
                max_restarts=-1,
                # Or the dashboard's list of tasks would be mostly the actors' calls to each other.
                enable_task_events=False,
                **options,
            ).remote(*arguments)

        return start
