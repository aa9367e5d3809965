"""A template holds one run's loaded DAG, with one thread and no Ray, and forks a guardian for each carrier.

The blank template holds no DAG: its jobs load their file after the fork. Carriers turn to it when a template
closes their connection, which is how one says that its file failed to load or is not safe to fork.
"""

import contextlib
import gc
import os
import socket
import threading
from pathlib import Path

import msgspec

from rayflow.loader import Opened
from rayflow.model.errors import RayflowError
from rayflow.sdk.channel import using
from rayflow.worker import tree
from rayflow.worker.bundles import open_job_code
from rayflow.worker.child import reseed
from rayflow.worker.guardian import Guardian
from rayflow.worker.preloading import ImportWatch, preload_hooks
from rayflow.worker.rehearsal import prepare
from rayflow.worker.wire import Asker, Channel, Start

_IDLE_SECONDS = 60
BLANK, LOADED = b"b", b"l"
"""What the agent sends with each connection: the kind of template that it is meant for."""


def serve_template(control: socket.socket, cache: Path, reporting: socket.socket) -> None:
    """Serve the connections that the agent passes over `control`, until it closes that or none comes.

    The agent hears through `reporting` of libraries that were slow to import.
    """
    tree.adopt_orphans()
    reseed()
    blank = control.recv(1, socket.MSG_PEEK) == BLANK
    first = _receive_connection(control)
    start = first and first.receive()
    if first is None or not isinstance(start, Start):
        return
    opened = None
    with reporting:
        if not blank and (opened := _load(start, cache, first, reporting)) is None:
            tree.kill_children()
            return
    first.inbox.messages.appendleft(start)
    # The collector would otherwise write to every object, and so copy every page, in each child.
    gc.freeze()
    _Template(control, opened, cache, start.policy.fork).serve(first)


def _receive_connection(control: socket.socket) -> Channel | None:
    connection = tree.receive_socket(control)
    return None if connection is None else Channel(connection)


def _load(start: Start, cache: Path, carrier: Channel, reporting: socket.socket) -> Opened | None:
    ask, imports = Asker(carrier), ImportWatch(start)
    try:
        opened = open_job_code(start, cache, ask)
    except RayflowError:
        return None
    if not opened.fork_safe:
        return None
    if (dag := opened.dags.get(start.job.dag_id)) is not None:
        prepare(dag)
        with using(ask):
            preload_hooks(dag)
    if threading.active_count() > 1:
        return None
    if dag is not None and (imported := imports.report(dag)):
        with contextlib.suppress(OSError):  # It only saves time.
            reporting.send(msgspec.msgpack.encode(imported))
    return opened


class _Template:
    def __init__(self, control: socket.socket, opened: Opened | None, cache: Path, fork: bool) -> None:
        self._control = control
        self._opened = opened
        self._cache = cache
        self._fork = fork
        self._guardians = tree.Brood()
        self._retired, self._in_service = os.pipe()
        self._carriers: dict[int, socket.socket] = {}
        """By guardian. Each stays open here, so its carrier hears of its death only after the sweep."""

    def serve(self, first: Channel) -> None:
        connection: Channel | None = first
        while connection is not None:
            self._fork_guardian(connection)
            connection = self._next_connection()
        self._control.close()
        os.close(self._in_service)
        self._guardians.outlive(self._hang_up)

    def _next_connection(self) -> Channel | None:
        while True:
            patience = None if self._carriers else _IDLE_SECONDS
            readable = tree.readable([self._control, self._guardians.deaths.fd], patience)
            if self._control in readable:
                return _receive_connection(self._control)
            if not readable:
                return None
            self._hang_up(self._guardians.bury())

    def _fork_guardian(self, carrier: Channel) -> None:
        def main() -> None:
            os.close(self._in_service)
            for connection in (self._control, *self._carriers.values()):
                connection.close()
            Guardian(carrier, self._retired, self._opened, self._cache, self._fork).serve()

        self._carriers[self._guardians.fork(main)] = carrier.socket

    def _hang_up(self, guardians: set[int]) -> None:
        for pid in guardians:
            self._carriers.pop(pid).close()
