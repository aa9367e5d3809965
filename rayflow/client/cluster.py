"""Starting, restarting and stopping the services in the background."""

import contextlib
import pickle
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from rayflow.client.instance import ray_address
from rayflow.client.status import status
from rayflow.model.errors import RayflowError
from rayflow.runtime import locks
from rayflow.runtime.layout import Layout
from rayflow.settings import Settings
from rayflow.store import Store
from rayflow.worker import tree
from rayflow.worker.links import public_environment

_RESTART_SECONDS = 120


class Started(NamedTuple):
    log: Path
    risks: list[str]
    """What about the cluster puts a promise at risk."""


def check_settings(settings: Settings) -> None:
    if not settings.database_url.startswith("postgresql"):
        raise RayflowError(
            "rayflow start needs Postgres, which every node can reach; set RAYFLOW_DATABASE_URL, "
            "or use rayflow standalone on one machine"
        )
    if not settings.fernet_key:
        raise RayflowError(
            "rayflow start needs RAYFLOW_FERNET_KEY, since a key in one machine's home could be lost; "
            "make one with: openssl rand -base64 32 | tr '+/' '-_'"
        )


def start(settings: Settings, *, address: str | None, schedulers: int, triggerers: int, web: bool) -> Started:
    """Put the services on the Ray cluster that this machine is a node of."""
    check_settings(settings)
    layout = Layout(address or ray_address() or "auto", True, schedulers, triggerers)
    log = locks.instance_folder(settings.home) / "supervisor.log"
    with log.open("ab") as file:
        supervisor = subprocess.Popen(
            [sys.executable, "-P", "-m", "rayflow.cli.supervisor"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=file,
            env=public_environment(),
            start_new_session=True,
        )
    assert supervisor.stdin is not None and supervisor.stdout is not None
    with supervisor.stdin as settings_pipe:
        pickle.dump((settings, layout, web), settings_pipe)
    with supervisor.stdout as answer_pipe:
        answer = answer_pipe.read().decode()
    if answer != "ready":
        supervisor.wait()
        raise RayflowError(answer or f"the services did not start; see {log}")
    supervisor.returncode = 0  # It is meant to outlive this object.
    return Started(log, log.with_name(locks.RISKS).read_text().splitlines())


def restart(settings: Settings, store: Store) -> None:
    """Give the schedulers and triggerers new processes, and so newly installed code. Running tasks go on."""
    _supervisor(settings)
    before = status(store)
    old = {(service.name, service.pid) for service in (*before.schedulers, *before.triggerers)}
    (locks.instance_folder(settings.home) / locks.RESTART_REQUEST).touch()
    deadline = time.monotonic() + _RESTART_SECONDS
    while (now := status(store)).missing or old & {
        (s.name, s.pid) for s in (*now.schedulers, *now.triggerers)
    }:
        if time.monotonic() > deadline:
            raise RayflowError(f"the services are not back after {_RESTART_SECONDS} s; see: rayflow status")
        time.sleep(0.1)


def stop(settings: Settings) -> None:
    """Start nothing more, give running tasks `drain_timeout` to end, and remove the services."""
    supervisor = _supervisor(settings)
    with contextlib.suppress(psutil.NoSuchProcess):
        supervisor.terminate()
    while tree.is_alive(supervisor):
        time.sleep(0.05)


def _supervisor(settings: Settings) -> psutil.Process:
    with contextlib.suppress(ValueError, psutil.NoSuchProcess):
        if locks.has_standalone(settings.home):
            return psutil.Process(int((locks.instance_folder(settings.home) / "standalone.lock").read_text()))
    raise RayflowError(
        f"rayflow is not running in {settings.home}; use the machine and the home that it was started in"
    )
