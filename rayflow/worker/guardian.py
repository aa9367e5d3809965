"""A guardian runs one carrier's jobs, one at a time, each in a fresh child unless it asks to share one.

It runs no user code and never blocks. So it can always end a job's whole process tree: when the job ends, is
halted or overruns, when its lease lapses, and when its carrier dies.
"""

import os
import select
import socket
import sys
import time
from pathlib import Path

from rayflow.loader import Opened
from rayflow.model.errors import RayflowError
from rayflow.model.secrets import GetOutdated
from rayflow.worker import child, tree
from rayflow.worker.cores import cores_are_busy
from rayflow.worker.spares import Spares
from rayflow.worker.watch import Watch
from rayflow.worker.wire import Asker, Begun, Channel, Start

_IDLE_SECONDS = 5
_LOOK_SECONDS = 0.002
_LOOKS_FOR_A_CORE = 4


class Guardian:
    def __init__(
        self, carrier: Channel, retired: int, opened: Opened | None, cache: Path, fork: bool
    ) -> None:
        """`retired` is a descriptor that turns readable when the template wants no more jobs started."""
        self._opened = opened
        self._cache = cache
        self._fork = fork
        self._carrier = carrier
        self._retired = retired
        self._spares = Spares(self._be_child)
        carrier.socket.setblocking(False)
        tree.adopt_orphans()

    def serve(self) -> None:
        while True:
            start = self._next_job()
            if start is None:
                self._spares.dismiss()
                return
            process = self._spares.take(start.job.shares_process)
            self._carrier.send(Begun())
            self._carrier.send(Watch(start, process, self._carrier, self._spares).to_the_end())
            self._spares.give_back(process)

    def _be_child(self, connection: socket.socket) -> None:
        os.close(self._carrier.socket.detach())
        os.close(self._retired)
        if not self._fork:
            connection.set_inheritable(True)
            arguments = ["-P", "-m", child.__name__, str(connection.fileno()), str(self._cache)]
            os.execv(sys.executable, [sys.executable, *arguments])
        child.serve(connection, self._opened, self._cache)

    def _next_job(self) -> Start | None:
        carrier = self._carrier
        while carrier.open:
            while carrier.inbox.messages:
                if isinstance(message := carrier.inbox.messages.popleft(), Start):
                    return None if self._is_stale() or message.lease_ends <= time.monotonic() else message
            if carrier.unsent:
                select.select([], [carrier.socket], [])
                carrier.flush()
            elif carrier.socket in self._await_message():
                carrier.fill()
            else:
                break
        return None

    def _await_message(self) -> list[int | socket.socket]:
        """Meanwhile, fork the next job's process. That job may never come, so it takes only a free core."""
        sources: list[int | socket.socket] = [self._carrier.socket, self._retired]
        for _ in range(_LOOKS_FOR_A_CORE if self._spares.are_out else 0):
            if not cores_are_busy():
                self._spares.restock()
                break
            if ready := tree.readable(sources, _LOOK_SECONDS):
                return ready
        return tree.readable(sources, _IDLE_SECONDS)

    def _is_stale(self) -> bool:
        opened = self._opened
        if opened is None or not opened.readings:
            return opened is not None and opened.is_stale()
        # No job is running yet, so there is nothing to guard while this waits.
        self._carrier.socket.setblocking(True)
        try:
            return opened.is_stale() or bool(Asker(self._carrier)(GetOutdated(opened.readings)))
        except RayflowError:
            return True
        finally:
            self._carrier.socket.setblocking(False)
