"""An always-on instance: the home's host, kept running, and a DAG processor.

`rayflow standalone` is this in the foreground. `rayflow start` leaves it in the background, on a cluster.
"""

import contextlib
import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from rayflow.client.instance import Instance, ray_address
from rayflow.client.status import status
from rayflow.model.errors import DatabaseUnavailableError, RayflowError
from rayflow.model.leader import Service
from rayflow.runtime import locks
from rayflow.runtime.layout import Layout
from rayflow.services.heartbeat import beating
from rayflow.services.processor import Processor
from rayflow.services.service_logs import configure_logging
from rayflow.settings import Settings
from rayflow.store import Store
from rayflow.worker.tree import this_machine

log = logging.getLogger(__name__)

_CHECK_SECONDS = 0.5


def serve(
    settings: Settings,
    on_ready: Callable[[], None],
    layout: Layout | None = None,
    beside: contextlib.AbstractContextManager[None] | None = None,
) -> None:
    """Run until SIGINT or SIGTERM. Tasks then get `drain_timeout` to end; runs go on at the next start."""
    configure_logging(settings, "supervisor")
    layout = layout or Layout(ray_address())
    # A flag may have named it, and the processes that load files look for plugins beside it.
    os.environ["RAYFLOW_DAGS_FOLDER"] = str(settings.dags_folder)
    stopping = _stop_on_signal()
    with (
        Store.open(settings.database_url, settings.home, settings.fernet_key) as store,
        contextlib.ExitStack() as stack,
    ):
        instance = Instance(settings, store, layout)
        _prepare_folder(settings)
        stack.callback(instance.leave)
        stack.enter_context(_always_on(settings))
        for other in status(store).dag_processors:
            raise RayflowError(
                f"another rayflow serves this database, from {other.node} (pid {other.pid}); stop that first"
            )
        stack.enter_context(beside or contextlib.nullcontext())
        processor = Processor(store, settings, whole_folder=layout.ray_address is not None)
        processing = stack.enter_context(_running(processor))
        while not _is_ready(store, processor):
            _check(instance, processing)
            if stopping.wait(0.05):
                return
        stack.enter_context(beating(store, lambda: [_this_service()]))
        while status(store).missing and not stopping.wait(0.05):
            _check(instance, processing)
        log.info("watching %s", processor.root)
        on_ready()
        while not stopping.wait(_CHECK_SECONDS):
            try:
                _check(instance, processing)
            except RayflowError as error:  # It has run before, so what is wrong may pass.
                log.error("%s", error)
                stopping.wait(5)
        log.info("stopping; running tasks have %g s to end", settings.drain_timeout)


def _this_service() -> Service:
    host = socket.gethostname()
    return Service("processor", f"processor-{host}-{os.getpid()}", host, os.getpid(), this_machine())


def _stop_on_signal() -> threading.Event:
    stopping = threading.Event()

    def stop(number: int, _: object) -> None:
        # A second signal ends this process at once; the host then finishes stopping by itself.
        signal.signal(number, signal.SIG_DFL)
        # From a thread, since the handler may have interrupted this one while it held the event's lock.
        threading.Thread(target=stopping.set).start()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    return stopping


def _prepare_folder(settings: Settings) -> None:
    folder = settings.dags_folder
    if folder == settings.home / "dags":
        folder.mkdir(exist_ok=True)
    elif not folder.is_dir() and not settings.dags_git_url:
        raise RayflowError(
            f"the DAG folder {folder} does not exist; make it, or name another with --dags-folder"
        )


@contextlib.contextmanager
def _always_on(settings: Settings) -> Iterator[None]:
    with locks.standalone_lock(settings.home) as lock:
        # Not just once: the host takes it for an instant to see whether it is held.
        deadline = time.monotonic() + 0.2
        while not locks.try_lock(lock):
            if time.monotonic() > deadline:
                raise RayflowError(f"rayflow is running in {settings.home} already; see: rayflow status")
            time.sleep(0.02)
        lock.truncate(0)
        lock.write(str(os.getpid()).encode())
        lock.flush()
        yield


@contextlib.contextmanager
def _running(processor: Processor) -> Iterator[Future[None]]:
    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(processor.run)
        finally:
            processor.stop()


def _check(instance: Instance, processing: Future[None]) -> None:
    """Bring Ray and the scheduler back if they have gone."""
    if processing.done():
        raise RuntimeError("the DAG processor has ended") from processing.exception()
    instance.ensure_running()


def _is_ready(store: Store, processor: Processor) -> bool:
    try:
        return (
            processor.caught_up.is_set()
            and status(store).has_leader
            and (processor.last_command is None or store.commands.result(processor.last_command) is not None)
        )
    except DatabaseUnavailableError:
        return False
