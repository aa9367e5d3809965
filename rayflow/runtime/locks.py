"""The file locks by which the programs of one home share one instance.

The host holds `host.lock` for life. Each program that uses the instance holds `users.lock` shared. A private
host may stop only while it holds `users.lock` alone, so no program can join an instance that is stopping.
The scheduler is always on, and schedules by itself, while `rayflow standalone` holds `standalone.lock`.
"""

import fcntl
from pathlib import Path
from typing import BinaryIO

RESTART_REQUEST = "restart"
"""A file whose presence asks the host to restart its schedulers and triggerers."""
RISKS = "risks"
"""Where the host of a cluster's instance lists what it found amiss with Ray, one thing a line."""


def instance_folder(home: Path) -> Path:
    folder = home / "instance"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def host_lock(home: Path) -> BinaryIO:
    return (instance_folder(home) / "host.lock").open("ab")


def users_lock(home: Path) -> BinaryIO:
    return (instance_folder(home) / "users.lock").open("ab")


def standalone_lock(home: Path) -> BinaryIO:
    return (instance_folder(home) / "standalone.lock").open("ab")


def has_standalone(home: Path) -> bool:
    with standalone_lock(home) as lock:
        return not try_lock(lock, fcntl.LOCK_SH)


def try_lock(file: BinaryIO, mode: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def has_users(home: Path) -> bool:
    """Whether some program holds `users.lock` shared. A host that holds it alone does not count."""
    with users_lock(home) as lock:
        return not try_lock(lock) and try_lock(lock, fcntl.LOCK_SH)
