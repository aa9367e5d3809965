"""The process that hosts an instance: Ray's driver, and the maker of the actors.

It is apart from the programs that use it, so any of them may exit or be killed while the others go on. It
stops once none is left and no work is unfinished, and takes every process that it started with it.
"""

import contextlib
import fcntl
import os
import pickle
import secrets
import shutil
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from rayflow.runtime import locks, private_ray
from rayflow.runtime.layout import Layout
from rayflow.services.callers import Caller
from rayflow.settings import Settings
from rayflow.worker import tree

if TYPE_CHECKING:
    from rayflow.runtime.deployment import Deployment

_LONGEST_TEMP_PATH = 20
"""Ray's socket paths go some 70 bytes deeper, and may be 107 long."""
_LOOK_SECONDS = 0.5
_JOINING_SECONDS = 5


def main(settings: Settings, layout: Layout, host_lock: int) -> NoReturn:
    os.set_inheritable(host_lock, False)
    tree.adopt_orphans()
    short = len(tempfile.gettempdir()) <= _LONGEST_TEMP_PATH
    scratch = Path(tempfile.mkdtemp(prefix="rf-", dir=None if short else "/tmp"))
    host = Caller.here() if layout.ray_address is None else None
    # Ray's workers import from the driver's working directory, where a user's file could hide a library.
    os.chdir(scratch)
    users = locks.users_lock(settings.home)
    try:
        if layout.ray_address is None:
            private_ray.start(scratch)
        else:
            _join(layout.ray_address, scratch, settings.home)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped by SIGTERM"))
        from rayflow.runtime.deployment import Deployment

        agents = scratch / "agents" if host else Path("/tmp", f"rayflow-{secrets.token_hex(8)}")
        deployment = Deployment(settings, layout, str(agents), host, locks.has_standalone(settings.home))
        threading.Thread(target=_end_with_ray, args=(scratch, settings.home), daemon=True).start()
        if layout.detached:
            from rayflow.runtime.risks import find_risks

            (locks.instance_folder(settings.home) / locks.RISKS).write_text("\n".join(find_risks()))
        _serve(deployment, users.fileno(), settings)
        deployment.stop()
    finally:
        _clear_up(scratch, settings.home)
    # Both locks go with the process, and Ray's exit handlers would wait for what is killed already.
    os._exit(0)


def _join(address: str, scratch: Path, home: Path) -> None:
    """Ray tries for many minutes to reach a cluster that is down, and a stop must not wait for that."""
    joined = threading.Event()

    def end_if_unwanted() -> None:
        while not joined.wait(_JOINING_SECONDS):
            if not locks.has_users(home):
                _end(f"Ray does not answer at {address}", scratch, home)

    threading.Thread(target=end_if_unwanted, daemon=True).start()
    private_ray.join(address)
    joined.set()


def _serve(deployment: "Deployment", users: int, settings: Settings) -> None:
    """Return, holding the lock that keeps new users out, when there is no user and no work."""
    restart = locks.instance_folder(settings.home) / locks.RESTART_REQUEST
    restart.unlink(missing_ok=True)
    alone_since = time.monotonic()
    while True:
        alone = threading.Event()
        threading.Thread(target=_lock_then_tell, args=(users, alone), daemon=True).start()
        while not alone.is_set():
            deployment.status(locks.has_standalone(settings.home))
            if restart.exists():
                deployment.restart()
                restart.unlink()
            if not alone.wait(_LOOK_SECONDS):
                alone_since = time.monotonic()
        answers = deployment.status(always_on=False)
        if answers and not any(answer.busy for answer in answers):
            return
        if time.monotonic() > alone_since + settings.drain_timeout:
            deployment.halt_unattended()
        fcntl.flock(users, fcntl.LOCK_UN)
        time.sleep(0.1)


def _lock_then_tell(descriptor: int, locked: threading.Event) -> None:
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    locked.set()


def _end_with_ray(scratch: Path, home: Path) -> None:
    """A driver takes a minute to notice that its Ray has died. The next host should start sooner."""
    vital = private_ray.vital_processes()
    while all(map(tree.is_alive, vital)):
        time.sleep(1)
    _end("Ray has stopped", scratch, home)


def _end(cause: str, scratch: Path, home: Path) -> NoReturn:
    print(cause, file=sys.stderr, flush=True)
    _clear_up(scratch, home)
    os._exit(1)


_clearing = threading.Lock()


def _clear_up(scratch: Path, home: Path) -> None:
    _clearing.acquire()
    tree.kill_children()
    # What the actors and agents wrote is worth having after a fault.
    files = [*scratch.glob("session_latest/logs/worker-*.err"), *scratch.glob("agents/*/agent.log")]
    with contextlib.suppress(OSError), (locks.instance_folder(home) / "services.log").open("wb") as kept:
        for file in files:
            with file.open("rb") as source:
                shutil.copyfileobj(source, kept)
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    # From the program that started this one, by a pipe: the database's address is in no argument or variable.
    main(*pickle.load(sys.stdin.buffer))
