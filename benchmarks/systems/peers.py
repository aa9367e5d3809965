"""Dagster, Prefect and DBOS, each in an environment of its own. They run the shapes in their own terms."""

import json
import subprocess
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from benchmarks.deployment import Deployment, answers
from benchmarks.processes import Home
from benchmarks.shapes import CHAIN, FAN_OUT, MAPPED
from benchmarks.systems import PROGRAMS, Runner, program
from benchmarks.workloads import Workload
from tests import airflows
from tests.postgres import free_port


class _Peer:
    shapes: Collection[str] = (CHAIN.name, FAN_OUT.name, MAPPED.name)
    preamble = ""
    package: str
    version: str
    extras: Sequence[str] = ()

    @property
    def _bin(self) -> Path:
        return airflows.environment("3").with_name(f"{self.package}-{self.version}") / "bin"

    def install(self) -> str:
        uv = [sys.executable, "-m", "uv", "--quiet", "--no-config"]
        if not (self._bin / "python").exists():
            subprocess.run([*uv, "venv", "--python", sys.executable, self._bin.parent], check=True)
        install = ["pip", "install", "--compile-bytecode", "--python", self._bin.parent]
        subprocess.run([*uv, *install, f"{self.package}=={self.version}", *self.extras], check=True)
        return self.version

    def _program(self, home: Home, *arguments: str) -> AbstractContextManager[Runner]:
        return program(
            home, [self._bin / "python", PROGRAMS / f"on_{self.package}.py", *arguments], "program"
        )


class Dagster(_Peer):
    name = package = "dagster"
    version, extras = "1.13.27", ("dagster-postgres",)
    fresh_processes = commits_first = True
    tunings: Sequence[str] = ("3 processes", "8 processes")

    def serve(
        self, folder: Path, database_url: str, workloads: Sequence[Workload], tuning: str
    ) -> AbstractContextManager[Runner]:
        home = Home(folder, {"DAGSTER_HOME": str(folder)})
        url = database_url.replace("postgresql:", "postgresql+psycopg2:", 1)
        settings = {
            "storage": {"postgres": {"postgres_url": url}},
            "telemetry": {"enabled": False},
            # By default each step starts two more interpreters, to copy its output.
            "compute_logs": {
                "module": "dagster._core.storage.noop_compute_log_manager",
                "class": "NoOpComputeLogManager",
            },
        }
        (folder / "dagster.yaml").write_text(json.dumps(settings))
        return self._program(home, tuning.split()[0])


class Prefect(_Peer):
    name, package, version = "prefect-threads", "prefect", "3.10.0"
    fresh_processes = commits_first = False
    tunings: Sequence[str] = ("2 threads", "32 threads")

    @contextmanager
    def serve(
        self, folder: Path, database_url: str, workloads: Sequence[Workload], tuning: str
    ) -> Iterator[Runner]:
        port = free_port()
        settings = {
            "HOME": folder,
            "API_URL": f"http://127.0.0.1:{port}/api",
            "SERVER_DATABASE_CONNECTION_URL": database_url.replace("postgresql:", "postgresql+asyncpg:", 1),
            "SERVER_ANALYTICS_ENABLED": False,
            "CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": False,
            "UI_ENABLED": False,
            "LOGGING_LEVEL": "WARNING",
        }
        variables = {f"PREFECT_{name}": str(value) for name, value in settings.items()}
        home = Home(folder, variables | {"DO_NOT_TRACK": "1"})
        with (
            home.running([self._bin / "prefect", "server", "start", "--port", str(port)], "server") as server,
            closing(Deployment(home, {"server": server}, database_url)) as deployment,
        ):
            deployment.wait("it did not answer", lambda: answers(f"{settings['API_URL']}/health"), 0.2)
            with self._program(home, tuning.split()[0]) as run:
                yield run


class Dbos(_Peer):
    package, version = "dbos", "3.9.0"
    fresh_processes, commits_first = False, True
    tunings: Sequence[str] = ("polls every 10 ms",)

    def __init__(self, mode: str) -> None:
        self.name, self._mode = f"dbos-{mode}", mode

    def serve(
        self, folder: Path, database_url: str, workloads: Sequence[Workload], tuning: str
    ) -> AbstractContextManager[Runner]:
        return self._program(Home(folder, {}), self._mode, database_url)
