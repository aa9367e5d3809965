"""Starts a Ray for one user on one machine: loopback only, token auth, no outbound call, no noise.

Ray reads most of this from the environment as it is imported, so it is imported here only after that is set.
"""

import contextlib
import logging
import os
import secrets
import site
import sys
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import psutil

from rayflow.model.errors import RayflowError
from rayflow.runtime import minimal_agent

_OBJECT_STORE_BYTES = 1 << 30

SHARED_ENVIRONMENT = {
    # Under `uv run`, Ray would upload the working directory and start its workers through uv.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}

PRIVATE_ENVIRONMENT = {
    # Despite its name, this is what binds every listener to 127.0.0.1.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    # With no scheme, the report that says "disabled" cannot be sent either.
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    # The monitor sees only workers, so a greedy task would make it kill every one of them in turn.
    "RAY_memory_monitor_refresh_ms": "0",
    "RAY_worker_niceness": "0",
    # Ray would remember 100,000 finished tasks for its dashboard.
    "RAY_task_events_max_num_task_in_gcs": "2000",
    "RAY_enable_metrics_collection": "0",
    "RAY_prestart_worker_first_driver": "1",
}


@contextlib.contextmanager
def starting(scratch: Path) -> Iterator[None]:
    """Make any Ray node that starts inside this private. `scratch` is a private folder with a short path."""
    token = scratch / "token"
    if not token.exists():
        token.write_text(secrets.token_hex(32))
    # Ray probes cloud metadata addresses unless `~/ray_bootstrap_config.yaml` exists. So its processes get a
    # home of their own. Tasks get the environment of their caller, with the real one.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.pop("RAY_AUTH_TOKEN", None)
    os.environ.update(
        SHARED_ENVIRONMENT | PRIVATE_ENVIRONMENT,
        RAY_AUTH_TOKEN_PATH=str(token),
        PYTHONUSERBASE=site.getuserbase(),
        HOME=str(scratch),
    )
    from ray._private.node import Node

    # `ray.init` has no switch for these three, which take a quarter of its time and serve nothing here.
    unneeded = dict.fromkeys(("start_api_server", "start_monitor", "start_log_monitor"), mock.DEFAULT)
    with mock.patch.multiple(Node, create=True, **unneeded), _minimal_agent():
        yield


@contextlib.contextmanager
def _minimal_agent() -> Iterator[None]:
    """It only saves memory, so a Ray that starts its agent in another way is left to do so."""
    from ray._private import services, utils

    name = "_build_python_executable_command_memory_profileable"
    if (python_for := getattr(services, name, None)) is None:
        yield
        return

    def command(component: str, *arguments: object, **options: object) -> list[str]:
        ours = ["-P", "-m", minimal_agent.__name__] if component == "dashboard_agent" else []
        return [*python_for(component, *arguments, **options), *ours]

    with (
        mock.patch.object(services, name, command),
        mock.patch.object(utils, "get_dashboard_dependency_error", ImportError),
    ):
        yield


def start(scratch: Path) -> None:
    object_store = max(min(_OBJECT_STORE_BYTES, psutil.virtual_memory().available // 8), 80 << 20)
    with starting(scratch):
        import ray

        ray.init(
            address="local",
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.WARNING,
            object_store_memory=object_store,
            _temp_dir=str(scratch),
        )


def join(address: str) -> None:
    """Connect to a Ray that somebody else started."""
    os.environ.update(SHARED_ENVIRONMENT)
    import ray

    ray.init(address=address, log_to_driver=False, logging_level=logging.WARNING)


def join_if_served(address: str) -> bool:
    """Whether `rayflow start` has put an instance on that Ray. If so, this program stays connected."""
    was_connected = "ray" in sys.modules and sys.modules["ray"].is_initialized()
    if not was_connected:
        try:
            join(address)
        except Exception as error:  # Ray has no one class for a wrong address, token or version.
            raise RayflowError(f"RAY_ADDRESS is {address}, and that Ray cannot be joined: {error}") from None
    from rayflow.runtime.names import cluster_schedulers

    served = bool(cluster_schedulers())
    if not (served or was_connected):
        sys.modules["ray"].shutdown()
    return served


def vital_processes() -> list[psutil.Process]:
    """The raylet of the node that this process has joined, and the GCS if this process started it."""
    import ray

    node = ray.get_runtime_context().get_node_id()
    raylets = [
        each
        for each in psutil.process_iter(["name", "cmdline"])
        if each.info["name"] == "raylet" and any(node in part for part in each.info["cmdline"] or ())
    ]
    return raylets + [child for child in psutil.Process().children() if child.name() == "gcs_server"]
