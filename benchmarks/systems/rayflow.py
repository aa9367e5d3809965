"""rayflow with its default settings, from the environment that runs the benchmarks."""

import compileall
import importlib.metadata
import socket
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path

import psutil

import rayflow
from benchmarks.deployment import Deployment
from benchmarks.fill import fill_rayflow
from benchmarks.processes import Home
from benchmarks.shapes import CHAIN, FAN_OUT, MAPPED, SHAPES
from benchmarks.systems import PROGRAMS, Runner, program
from benchmarks.workloads import AIRFLOW_3, SHARED, Workload, variables
from rayflow.client import accounts
from rayflow.client.dags import trigger
from rayflow.client.session import Session
from rayflow.client.status import status
from rayflow.store import Store
from tests.postgres import free_port

_PYTHON = sys.executable


class _Submitted:
    commits_first = True
    tunings: Sequence[str] = ("defaults",)

    def install(self) -> str:
        compileall.compile_dir(Path(rayflow.__file__).parent, quiet=1)
        return importlib.metadata.version("rayflow")

    def serve(
        self, folder: Path, database_url: str, workloads: Sequence[Workload], tuning: str
    ) -> AbstractContextManager[Runner]:
        home = _home(folder, RAYFLOW_DATABASE_URL=database_url, **variables(workloads))
        return program(home, [_PYTHON, PROGRAMS / "on_rayflow.py"], "rayflow")


class SharedRayflow(_Submitted):
    name, fresh_processes, preamble = "rayflow-shared", False, SHARED
    shapes: Collection[str] = (CHAIN.name, FAN_OUT.name, MAPPED.name)


class Rayflow(_Submitted):
    name, fresh_processes, preamble = "rayflow", True, AIRFLOW_3
    shapes: Collection[str] = SHAPES

    @contextmanager
    def deploy(
        self, folder: Path, database_url: str, dags: Path, parallelism: int | None, **settings: str
    ) -> Iterator["Standalone"]:
        settings |= {"RAYFLOW_DATABASE_URL": database_url, "RAYFLOW_DAGS_PAUSED_AT_CREATION": "0"}
        home, port = _home(folder, **settings), free_port()
        command = [_PYTHON, "-m", "rayflow", "standalone", "--dags-folder", dags, "--port", str(port)]
        with (
            closing(Session(Store.open(database_url, folder / "home"), None)) as session,
            home.running(command, "standalone") as process,
            closing(Standalone(home, {"standalone": process}, database_url)) as deployment,
        ):
            deployment.session, deployment.url = session, f"http://127.0.0.1:{port}"
            deployment.variables = home.settings
            deployment.wait("it did not get ready", lambda: not status(session.store).missing)
            yield deployment

    @contextmanager
    def serve_history(self, folder: Path, database_url: str, dags: int) -> Iterator[tuple[str, str]]:
        home, port = _home(folder, RAYFLOW_DATABASE_URL=database_url), free_port()
        fill_rayflow(database_url, folder / "home", dags)
        with closing(Session(Store.open(database_url, folder / "home"), None)) as session:
            accounts.create_user(session, "admin", roles=["Admin"], password=None)
            token = accounts.issue_token(session, "admin", "api", timedelta(hours=1))
        with (
            home.running(
                [_PYTHON, "-m", "rayflow", "webserver", "--port", str(port)], "webserver"
            ) as process,
            closing(Deployment(home, {"webserver": process}, database_url)) as deployment,
        ):
            deployment.wait("it did not listen", partial(_listens, port))
            yield f"http://127.0.0.1:{port}", token

    def cold_start(self, folder: Path, database_url: str, workload: Workload) -> float:
        home = _home(folder, RAYFLOW_DATABASE_URL=database_url)
        return home.time([_PYTHON, "-m", "rayflow", "run", workload.file], "rayflow")

    def imports(self, folder: Path) -> Mapping[str, Callable[[], float]]:
        home = _home(folder)
        return {
            "import": partial(home.time, [_PYTHON, "-c", "import rayflow"], "import"),
            "help": partial(home.time, [_PYTHON, "-m", "rayflow", "--help"], "help"),
        }


class Standalone(Deployment):
    """Runs are triggered as the command line does it."""

    listed_query = "SELECT count(*) FROM dag WHERE starts_with(dag_id, %s)"
    session: Session
    url: str
    variables: Mapping[str, str]

    def trigger(self, dag_id: str, run_id: str) -> None:
        trigger(self.session, dag_id, run_id=run_id)

    def triggerer(self) -> psutil.Process:
        (only,) = status(self.session.store).triggerers
        return psutil.Process(only.pid)


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _home(folder: Path, **settings: str) -> Home:
    return Home(folder, {"RAYFLOW_HOME": str(folder / "home"), **settings})
