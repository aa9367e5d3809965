"""The scheduler actor.

Ray imports this module into every process that calls the actor, so it imports the services late.
"""

import contextlib
import functools
import logging
import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import msgspec
import ray
from ray.exceptions import RayError

from rayflow.model.blobs import BlobPlaces
from rayflow.model.dispatch import Reply, Result
from rayflow.model.errors import DatabaseUnavailableError, NotLeaderError, RayflowError
from rayflow.model.leader import Holder, Service, instance_of
from rayflow.model.records import LogChunk
from rayflow.model.requests import any_request
from rayflow.runtime.blobs import Keeping
from rayflow.runtime.names import actor, names_of
from rayflow.services.callers import Caller, Callers
from rayflow.services.outages import patiently
from rayflow.worker.collector import collect_seldom
from rayflow.worker.tree import this_machine

if TYPE_CHECKING:
    from rayflow.settings import Settings

log = logging.getLogger(__name__)
T = TypeVar("T")

LOCAL_PARALLELISM = 32
_encode = msgspec.msgpack.Encoder().encode
_decode_results = msgspec.msgpack.Decoder(list[Result]).decode
_decode_request = msgspec.msgpack.Decoder(any_request()).decode


@dataclass(frozen=True)
class SchedulerStatus:
    busy: bool
    has_triggers: bool


class SchedulerActor:
    """Its calls are safe to repeat. Those that answer `None` mean "ask again"."""

    def __init__(
        self,
        settings: "Settings",
        name: str,
        dispatcher: str,
        host: Caller | None,
        longest_silence: float,
        always_on: bool,
    ) -> None:
        """`host` is the environment that a local instance began in; a cluster has none."""
        from rayflow.runtime.runner import RayRunner
        from rayflow.services.figures import Figures
        from rayflow.services.rivals import Rivals
        from rayflow.services.scheduler import Scheduler
        from rayflow.services.service_logs import configure_logging
        from rayflow.store import Store

        configure_logging(settings, "scheduler")
        node = ray.get_runtime_context().get_node_id()
        self._service = Service("scheduler", name, node, os.getpid(), this_machine())
        # Ray gives up on an actor that fails to start, and a restart may fall in an outage.
        self._store = patiently(lambda: Store.open(settings.database_url, settings.home, settings.fernet_key))
        self._store.blobs.storage_url = settings.storage_url
        self._keeping = Keeping(settings, node)
        self._store.logs.storage.url = settings.storage_url
        self._runner = RayRunner(dispatcher, name)
        self._always_on = always_on
        self._figures = Figures()
        self._figures.nodes.set_function(lambda: self._runner.nodes)
        self._scheduler = Scheduler(
            self._store,
            self._runner,
            settings,
            Holder(name, node, os.getpid()),
            always_on=always_on,
            may_lead=Rivals(self._store, name, self._runner.abandon).may_lead,
            callers=Callers(settings.home, host),
            parallelism=settings.parallelism or (LOCAL_PARALLELISM if host else None),
            longest_silence=longest_silence,
            figures=self._figures,
        )
        collect_seldom()
        self._loop = threading.Thread(target=self._run, daemon=True)
        self._loop.start()
        watch = functools.partial(self._runner.watch_dispatcher, self._scheduler, on_cluster=host is None)
        threading.Thread(target=watch, daemon=True).start()
        threading.Thread(target=self._runner.watch_triggerers, daemon=True).start()

    def report(self, results: bytes) -> None:
        for result in _decode_results(results):
            self._scheduler.post(result)

    def grant(self, job_id: int, node: str) -> bool | None:
        return _unless_unable(lambda: self._scheduler.grant(job_id, node))

    def ask(self, job_id: int, request: bytes) -> bytes | None:
        return _reply(lambda: self._scheduler.answer(job_id, _decode_request(request)))

    def serve(self, version: str, method: str, arguments: bytes) -> bytes | None:
        """For a program that submits runs and has no way to the database. A standby answers too."""
        from rayflow.services import submitters

        return _reply(lambda: submitters.serve(self._store, version, method, arguments))

    def blob_places(self) -> BlobPlaces:
        return self._keeping.places

    def blob_keeper(self) -> object:
        return self._keeping.keeper()

    def log(self, chunks: bytes) -> bool | None:
        def append() -> bool:
            self._store.logs.append(msgspec.msgpack.decode(chunks, type=list[LogChunk]))
            return True

        return _unless_unable(append)

    def status(self, always_on: bool) -> SchedulerStatus:
        changed, self._always_on = always_on != self._always_on, always_on
        if changed:
            self._scheduler.set_always_on(always_on)
        return SchedulerStatus(changed or always_on or self._scheduler.has_work(), self._runner.has_triggers)

    def stop(self) -> None:
        self._scheduler.stop()
        self._loop.join()

    def _run(self) -> None:
        from rayflow.services.heartbeat import beating

        try:
            with beating(self._store, self._live_services, self._figures.text):
                self._scheduler.run()
        except BaseException:
            # Ray starts the actor again, and it recovers from the journal.
            log.exception("the scheduler failed")
            os._exit(1)

    def _live_services(self) -> Iterator[Service]:
        """A triggerer has no way to the database, so the schedulers speak for it."""
        yield self._service
        for name in names_of("triggerer", instance_of(self._service.name)):
            with contextlib.suppress(RayError, ValueError):
                if service := ray.get(actor(name).service.remote(), timeout=1):
                    yield service


def _reply(call: Callable[[], object]) -> bytes | None:
    try:
        answer = _unless_unable(lambda: _encode(call()))
    except RayflowError as error:
        return _encode(Reply(refusal=str(error)))
    except Exception as error:  # To ask again would not help, and the carrier has other jobs.
        log.exception("a request failed")
        return _encode(Reply(refusal=f"the scheduler could not answer ({type(error).__name__}); see its log"))
    return answer and _encode(Reply(answer))


def _unless_unable(call: Callable[[], T]) -> T | None:
    try:
        return call()
    except (NotLeaderError, DatabaseUnavailableError):
        return None
