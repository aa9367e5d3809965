"""How services say that they live, for `rayflow status`."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator

import psutil

from rayflow.model.errors import DatabaseUnavailableError
from rayflow.model.leader import Service
from rayflow.store import Store
from rayflow.worker.tree import this_machine

_LOOK_SECONDS = 1
_BEAT_SECONDS = 4
_LEASE_SECONDS = 10


@contextlib.contextmanager
def beating(
    store: Store, services: Callable[[], Iterable[Service]], figures: Callable[[], str] = str
) -> Iterator[None]:
    """A scheduler's beat carries its `figures`."""
    stopping = threading.Event()
    written: dict[str, tuple[Service, float]] = {}

    def beat() -> None:
        while True:
            latest = figures()
            with contextlib.suppress(DatabaseUnavailableError):
                for service in services():
                    last, at = written.get(service.name, (None, 0))
                    if service != last or time.monotonic() > at + _BEAT_SECONDS:
                        store.services.beat(
                            service, _LEASE_SECONDS, latest if service.kind == "scheduler" else ""
                        )
                        written[service.name] = (service, time.monotonic())
            if stopping.wait(_LOOK_SECONDS):
                return

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
        with contextlib.suppress(DatabaseUnavailableError):
            for name in written:
                store.services.remove(name)


def live_services(store: Store) -> list[Service]:
    return [service for service in store.services.live() if _is_alive(service)]


def _is_alive(service: Service) -> bool:
    """A heartbeat outlasts a killed process by some seconds; on this machine we can know better."""
    if service.machine != this_machine():
        return True
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(service.pid).status() != psutil.STATUS_ZOMBIE
    return False
