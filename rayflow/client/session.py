"""A program's connection to one home: its store, and its instance once it needs one."""

import atexit
import contextlib
import functools
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from rayflow.client.instance import Instance
from rayflow.model.commands import Command
from rayflow.model.errors import DatabaseUnavailableError, RayflowError
from rayflow.model.requests import Ask
from rayflow.settings import Settings, load_settings
from rayflow.store import Listener, Store

T = TypeVar("T")

_BACKSTOP_SECONDS = 1.0


@dataclass(frozen=True)
class Receipt:
    command_id: int
    queued: bool
    """No scheduler is running. The command is stored, and the next one to start carries it out."""


class Session:
    def __init__(self, store: Store, settings: Settings | None) -> None:
        """With no settings it has no instance, and its runs are over before anyone can wait for them."""
        self.store = store
        self._instance = Instance(settings, store) if settings else None
        self._spare_listeners: list[Listener] = []

    @property
    def blobs(self) -> Ask:
        """Gets the large parts of values onto this machine."""
        return self.store.blobs.scratch

    def send(self, command: Command) -> None:
        """Have the scheduler carry out a command, and return once that is committed."""
        command_id = self.store.commands.add(command)
        try:
            finished = self.wait_for(lambda: self.store.commands.result(command_id))
        except RayflowError as error:
            # The user is told that it failed and will try again, so it must not also happen later.
            self.store.commands.withdraw(command_id, str(error))
            raise
        if finished.error is not None:
            raise RayflowError(finished.error)

    def post(self, command: Command) -> Receipt:
        """Store a command, and wait for its answer only while a scheduler leads. It starts no instance."""
        command_id = self.store.commands.add(command)

        def look() -> Receipt | None:
            leads = self.store.leader.current() is not None
            finished = self.store.commands.result(command_id)
            if finished is not None and finished.error is not None:
                raise RayflowError(finished.error)
            return None if leads and finished is None else Receipt(command_id, queued=finished is None)

        return self.wait_for(look, start=False)

    def wait_for(self, look: Callable[[], T | None], timeout: float | None = None, start: bool = True) -> T:
        """Look each time a command or a run has finished, until `look` finds something."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        listener = self._spare_listeners.pop() if self._spare_listeners else self.store.listen("runs")
        try:
            while True:
                # The work goes on through an outage, so the wait does too.
                with contextlib.suppress(DatabaseUnavailableError):
                    if (found := look()) is not None:
                        return found
                if start and self._instance is not None:
                    self._instance.ensure_running()
                if (left := deadline - time.monotonic()) <= 0:
                    raise TimeoutError
                listener.wait(min(left, _BACKSTOP_SECONDS))
        finally:
            self._spare_listeners.append(listener)

    def close(self) -> None:
        """If this is the last user of a private instance, that first finishes all its runs."""
        if self._instance is not None:
            self._instance.leave()
        while self._spare_listeners:
            self._spare_listeners.pop().close()
        self.store.close()


@functools.cache
def open_session(settings: Settings) -> Session:
    """The program's one session for these settings. It closes when the program exits."""
    session = Session(Store.open(settings.database_url, settings.home, settings.fernet_key), settings)
    session.store.blobs.storage_url = session.store.logs.storage.url = settings.storage_url
    pid = os.getpid()

    def close() -> None:
        if os.getpid() == pid:  # Not in a fork, which shares the connections.
            with contextlib.suppress(KeyboardInterrupt):
                session.close()

    atexit.register(close)
    return session


def current_session() -> tuple[Session, Settings]:
    settings = load_settings()
    return open_session(settings), settings
