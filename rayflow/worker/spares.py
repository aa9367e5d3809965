"""A guardian's children, which are forked ahead of their jobs."""

import contextlib
import os
import signal
import socket
import time
from collections import deque
from collections.abc import Callable

from rayflow.worker import tree
from rayflow.worker.wire import Channel

# After each fork the parent must copy every page that it writes to. Forks in a row pay for that once.
_MOST_SPARES = 8
_QUICK_SECONDS = 0.1


class Child:
    pid: int

    def __init__(self) -> None:
        ours, self.connection = socket.socketpair()
        self.output, self.write_end = os.pipe()
        self.channel = Channel(ours)
        self.exit_code: int | None = None
        ours.setblocking(False)
        os.set_blocking(self.output, False)

    def signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, number)

    def close(self) -> None:
        self.channel.socket.close()
        os.close(self.output)


class Spares:
    def __init__(self, main: Callable[[socket.socket], None]) -> None:
        """`main` runs in each child, with its connection to the guardian."""
        self._main = main
        self.deaths = tree.Deaths()
        self._fresh: deque[Child] = deque()
        self._shared: Child | None = None
        """One that has run jobs which share a process, and waits for the next."""
        self._streak = 0
        """How many jobs in a row were quick and started no process."""
        self._taken_at = 0.0

    @property
    def are_out(self) -> bool:
        return not (self._fresh or self._shared)

    def restock(self) -> None:
        self._fresh += self._fork(min(self._streak // 4 + 1, _MOST_SPARES))

    def take(self, shared: bool) -> Child:
        self._taken_at = time.monotonic()
        if self._shared is not None:
            self._fresh.appendleft(self._shared)
            self._shared = None
            if not shared:
                _end(self._fresh.popleft())
        self.reap()
        while self._fresh:
            if (child := self._fresh.popleft()).exit_code is None:
                return child
            child.close()
        self.restock()
        return self._fresh.popleft()

    def reap(self, *busy: Child) -> None:
        """Note the exit code of each child that has ended."""
        if codes := self.deaths.reap():
            for child in (*busy, *self._fresh):
                child.exit_code = codes.get(child.pid, child.exit_code)

    def sweep(self, ended: Child, was_alone: bool) -> None:
        """End all that a child has left running."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(ended.pid, signal.SIGKILL)
        is_quick = was_alone and time.monotonic() < self._taken_at + _QUICK_SECONDS
        self._streak = self._streak + 1 if is_quick else 0
        if not is_quick:
            self.dismiss()  # The quick look for strays cannot tell them from spares.
        if not self._fresh and tree.has_children():
            tree.kill_children()

    def give_back(self, child: Child) -> None:
        if child.exit_code is None:
            self._shared = child
        else:
            child.close()

    def dismiss(self) -> None:
        for child in filter(None, (self._shared, *self._fresh)):
            _end(child)
        self._shared = None
        self._fresh.clear()

    def _fork(self, count: int) -> list[Child]:
        batch = [Child() for _ in range(count)]
        theirs = [number for one in batch for number in (one.connection.fileno(), one.write_end)]
        ours = [number for one in batch for number in (one.channel.socket.fileno(), one.output)]

        def main() -> None:
            os.setpgid(0, 0)
            tree.die_with_parent()
            self.deaths.close()
            os.dup2(child.write_end, 1)
            os.dup2(child.write_end, 2)
            theirs.remove(child.connection.fileno())
            # By number, since to touch the objects would copy their pages. They are never collected here.
            for number in ours + theirs:
                os.close(number)
            self._main(child.connection)

        for child in batch:
            child.pid = tree.fork(main)
        for child in batch:
            child.connection.close()
            os.close(child.write_end)
        return batch


def _end(child: Child) -> None:
    if child.exit_code is None:
        child.signal(signal.SIGKILL)
        os.waitpid(child.pid, 0)
    child.close()
