"""Watches what the top level of a DAG file does: the files that it reads, and what a fork would break."""

import functools
import os
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

from rayflow.loader.places import Stamp, absolute, is_library, is_ours, stamp
from rayflow.model.secrets import Readings
from rayflow.sdk import secrets

_READS = frozenset({"open", "os.listdir", "os.scandir"})
_OUTSIDE = frozenset(
    {"socket.connect", "socket.bind", "socket.sendto", "sqlite3.connect", "subprocess.Popen"}
    | {"os.system", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn"}
)
_WATCHED = _READS | _OUTSIDE
_NEVER_THE_SAME = ("/dev/", "/proc/", "/sys/")


@dataclass
class Effects:
    reads: dict[Path, Stamp] = field(default_factory=dict)
    """Files and folders other than code, as they were just before they were read."""
    readings: Readings = field(default_factory=dict)
    """Stored Variables and Connections."""
    fork_safe: bool = True


_watching: list[Effects] = []


@contextmanager
def watching() -> Iterator[Effects]:
    _install_hook()
    effects = Effects()
    threads, descriptors = set(threading.enumerate()), _descriptors()
    _watching.append(effects)
    try:
        with secrets.recording(effects.readings):
            yield effects
    finally:
        _watching.pop()
    # Drivers written in C connect with no audit event, and forks would share an open file's position.
    read = {known[0] for known in effects.reads.values() if known}
    left_open = any(stat.S_ISSOCK(mode) or inode in read for _, inode, mode in _descriptors() - descriptors)
    if left_open or not threads.issuperset(threading.enumerate()):
        effects.fork_safe = False


@functools.cache
def _install_hook() -> None:
    sys.addaudithook(_hear)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if not _watching or event not in _WATCHED or not _is_users_doing(sys._getframe(1)):
        return
    effects, target = _watching[-1], arguments[0] if arguments else None
    if event in _OUTSIDE:
        effects.fork_safe = False
    elif not isinstance(target, int) and (event != "open" or not arguments[2] & os.O_WRONLY):
        path = absolute(os.fsdecode(target or "."))
        if not (is_library(str(path)) or str(path).startswith(_NEVER_THE_SAME) or path in effects.reads):
            effects.reads[path] = stamp(path)


def _is_users_doing(frame: FrameType | None) -> bool:
    """Rather than that of the import system, or of a library that is being imported."""
    while frame is not None:
        file = frame.f_code.co_filename
        if file.startswith("<frozen importlib") or (is_ours(file) and _is_plumbing(file)):
            return False
        if not is_library(file) and not file.startswith("<"):
            return True
        frame = frame.f_back
    return False


def _is_plumbing(file: str) -> bool:
    # The home's database and key must never be taken for the file's data, and so end up in its bundle.
    return "/loader/" in file or file.endswith("/services/home.py")


def _descriptors() -> set[tuple[int, int, int]]:
    found = set()
    for number in map(int, os.listdir("/dev/fd")):  # noqa: PTH208
        with suppress(OSError):
            status = os.fstat(number)
            found.add((number, status.st_ino, status.st_mode))
    return found
