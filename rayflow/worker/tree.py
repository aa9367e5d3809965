"""Forking, watching and ending whole process trees."""

import _signal  # type: ignore[import-not-found]
import _thread
import contextlib
import ctypes
import os
import resource
import select
import signal
import socket
import sys
import traceback
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import NoReturn

import psutil

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None


def adopt_orphans() -> None:
    """Become the parent of every descendant that loses its own, so that none escapes by daemonizing."""
    if _prctl is not None:
        _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def die_with_parent() -> None:
    if _prctl is not None:
        _prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)


def fork(main: Callable[[], object]) -> int:
    """Run `main` in a child that never returns to the caller's stack, and give its pid."""
    pid = os.fork()
    if pid == 0:
        _exit_after(main)
    return pid


def _exit_after(main: Callable[[], object]) -> NoReturn:
    try:
        main()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def kill_children(spared: Collection[int] = ()) -> None:
    """End and reap every child that is not spared, and those that their deaths hand to this process."""
    while doomed := [child.pid for child in psutil.Process().children() if child.pid not in spared]:
        for pid in doomed:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        for pid in doomed:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, 0)


def this_machine() -> str:
    """Equal for two processes only if a pid means the same to both."""
    pids = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()} {pids.readlink() if pids.exists() else ''}"


def describe_exit(code: int) -> str:
    """How a process ended, given its status or minus its signal."""
    if code >= 0:
        return f"exited with status {code}"
    name = {member.value: member.name for member in signal.Signals}.get(-code, f"signal {-code}")
    hint = "; the machine may have run out of memory" if code == -signal.SIGKILL else ""
    return f"was ended by {name} ({signal.strsignal(-code)}){hint}"


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def has_been_alone() -> bool:
    """Whether this process has never had a child, and has no other thread."""
    return (
        not _thread._count()
        and not has_children()
        and not resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt
        # The children of a process that ignores this signal leave no trace.
        and _signal.getsignal(signal.SIGCHLD) == signal.SIG_DFL
    )


def readable(sources: Iterable[int | socket.socket], seconds: float | None) -> list[int | socket.socket]:
    return select.select(sources, [], [], seconds)[0]


def receive_socket(control: socket.socket) -> socket.socket | None:
    """The next one that the other end passes; `None` once that has closed."""
    descriptors = socket.recv_fds(control, 1, 1)[1]
    if not descriptors:
        return None
    os.set_inheritable(descriptors[0], False)
    return socket.socket(fileno=descriptors[0])


class Deaths:
    """A descriptor that turns readable when a child ends."""

    def __init__(self) -> None:
        self.fd, self._write_end = os.pipe()
        os.set_blocking(self.fd, False)
        os.set_blocking(self._write_end, False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(self._write_end, warn_on_full_buffer=False)

    def reap(self) -> dict[int, int]:
        """The exit code of each child that has ended, by pid; minus the signal if one ended it."""
        with contextlib.suppress(BlockingIOError):
            os.read(self.fd, 4096)
        codes = {}
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                codes[ended[0]] = os.waitstatus_to_exitcode(ended[1])
        return codes

    def close(self) -> None:
        signal.set_wakeup_fd(-1)
        # The public function tries to make an enum of the last handler, which is dear in a new fork.
        _signal.signal(signal.SIGCHLD, _signal.SIG_DFL)
        os.close(self.fd)
        os.close(self._write_end)


class Brood:
    """The children of a process that adopts orphans. What one of them leaves when it is killed is ended."""

    def __init__(self) -> None:
        self.deaths = Deaths()
        self.pids: set[int] = set()

    def fork(self, main: Callable[[], object]) -> int:
        def start() -> None:
            self.deaths.close()
            main()

        self.pids.add(pid := fork(start))
        return pid

    def bury(self) -> set[int]:
        """Gives those that have ended."""
        codes = self.deaths.reap()
        ended = self.pids.intersection(codes)
        self.pids -= ended
        if any(codes.values()):
            kill_children(spared=self.pids)
        return ended

    def outlive(self, on_end: Callable[[set[int]], object] = len) -> None:
        while self.pids:
            readable([self.deaths.fd], None)
            on_end(self.bury())
