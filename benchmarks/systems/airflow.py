"""Apache Airflow 3 and 2, each in an environment of its own, on the LocalExecutor, tuned for short tasks."""

import base64
import json
import os
import secrets
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from benchmarks.deployment import Deployment, answers
from benchmarks.fill import TEMPLATE, fill_airflow
from benchmarks.processes import Home
from benchmarks.shapes import CHAIN, FAN_OUT, MAPPED, SHAPES
from benchmarks.systems import Runner
from benchmarks.workloads import AIRFLOW_2, AIRFLOW_3, Workload, variables
from tests import airflows
from tests.postgres import free_port

_PARALLELISM = {"parallelism 8": 8, "parallelism 32": 32}
_SERVICES = (["api-server"], ["scheduler", "--skip-serve-logs"], ["dag-processor"])
_PASSWORD = secrets.token_hex(8)
_ADMIN = ["users", "create", "-rAdmin", "-uadmin", "-eadmin@example.com", "-fx", "-lx", f"-p{_PASSWORD}"]
_TRIGGERER = ["triggerer", "--skip-serve-logs"]
# By default it would see new files only after five minutes. Two parsers a core is what its manual advises.
_WATCHFUL = {
    "dag_processor__refresh_interval": 5,
    "dag_processor__parsing_processes": 2 * (os.cpu_count() or 1),
}
_IMPORTS = """
from airflow.sdk import DAG
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.python import PythonOperator
"""


class _Airflow:
    fresh_processes = commits_first = True
    tunings: Sequence[str] = tuple(_PARALLELISM)
    major: str
    services: Sequence[list[str]]
    setup: Sequence[list[str]] = ()

    def install(self) -> str:
        uv = [sys.executable, "-m", "uv", "--quiet", "--no-config", "pip", "install", "--compile-bytecode"]
        packages = [
            f"apache-airflow=={airflows.VERSIONS[self.major]}",
            "apache-airflow-providers-postgres",
            "pandas",
        ]
        subprocess.run([*uv, "--python", airflows.install(self.major), *packages], check=True)
        return airflows.VERSIONS[self.major]

    @contextmanager
    def serve(
        self, folder: Path, database_url: str, workloads: Sequence[Workload], tuning: str
    ) -> Iterator[Runner]:
        settings = _variables(_tuned(_PARALLELISM[tuning])) | variables(workloads)
        with self._running(
            folder, database_url, workloads[0].file.parent, settings, self.services
        ) as deployment:
            deployment.await_listed("", len({dag_id for workload in workloads for dag_id in workload.dags}))
            yield lambda workload: deployment.run(workload.dags)

    @contextmanager
    def _running(
        self,
        folder: Path,
        database_url: str,
        dags: Path,
        settings: dict[str, str],
        commands: Sequence[list[str]],
        first: Sequence[list[str]] = (),
    ) -> Iterator["_Deployment"]:
        port = free_port()
        settings = _variables(_needed(database_url, dags, port)) | settings
        programs = airflows.environment(self.major) / "bin"
        path = f"{programs}{os.pathsep}{os.environ['PATH']}"
        home = Home(folder, {"AIRFLOW_HOME": str(folder / "home"), "PATH": path, **settings})
        for command in (["db", "migrate"], *self.setup, *first):
            home.time([programs / "airflow", *command], command[0])
        with ExitStack() as stack:
            services = {
                name: stack.enter_context(home.running([programs / "airflow", name, *flags], name))
                for name, *flags in commands
            }
            deployment = stack.enter_context(closing(self._watch(home, services, database_url)))
            deployment.log_in(port)
            yield deployment

    def _watch(self, home: Home, services: Mapping[str, subprocess.Popen[str]], url: str) -> "_Deployment":
        return (_Deployment if self.major == "3" else _OldDeployment)(home, services, url)


class Airflow2(_Airflow):
    name, major, preamble = "airflow-2", "2", AIRFLOW_2
    shapes: Collection[str] = (CHAIN.name, FAN_OUT.name, MAPPED.name)
    services = (["webserver"], ["scheduler", "--skip-serve-logs"])
    setup = (_ADMIN,)


class Airflow(_Airflow):
    name, major, preamble = "airflow-3", "3", AIRFLOW_3
    shapes: Collection[str] = SHAPES
    services = _SERVICES

    def deploy(
        self, folder: Path, database_url: str, dags: Path, parallelism: int | None
    ) -> AbstractContextManager[Deployment]:
        tuning = _tuned(parallelism) | _WATCHFUL if parallelism else {}
        # Its triggerer does not import from the DAG folder by itself.
        settings = {"PYTHONPATH": str(dags)} | _variables(tuning)
        return self._running(folder, database_url, dags, settings, (*_SERVICES, _TRIGGERER))

    @contextmanager
    def serve_history(self, folder: Path, database_url: str, dags: int) -> Iterator[tuple[str, str]]:
        files = folder.with_suffix(".dags")
        files.mkdir()
        (files / "template.py").write_text(TEMPLATE)
        with self._running(
            folder, database_url, files, {}, _SERVICES[:1], [["dags", "reserialize"]]
        ) as deployment:
            fill_airflow(database_url, dags)
            yield deployment.url, deployment.token

    def cold_start(self, folder: Path, database_url: str, workload: Workload) -> float:
        started = time.perf_counter()
        with self.serve(folder, database_url, [workload], self.tunings[0]) as run:
            run(workload)
            return time.perf_counter() - started

    def imports(self, folder: Path) -> Mapping[str, Callable[[], float]]:
        """Both are held against what every DAG file imports."""
        home = Home(folder, {"AIRFLOW_HOME": str(folder / "home")})
        command = [airflows.environment(self.major) / "bin" / "python", "-c", _IMPORTS]
        return dict.fromkeys(("import", "help"), partial(home.time, command, "import"))


def _needed(database_url: str, dags: Path, port: int) -> dict[str, object]:
    return {
        "database__sql_alchemy_conn": database_url.replace("postgresql:", "postgresql+psycopg2:", 1),
        "core__executor": "LocalExecutor",
        "core__dags_folder": dags,
        "core__load_examples": False,
        "core__dags_are_paused_at_creation": False,
        "core__simple_auth_manager_all_admins": True,
        "core__execution_api_server_url": f"http://127.0.0.1:{port}/execution/",
        "api__host": "127.0.0.1",
        "api__port": port,
        "api__base_url": f"http://127.0.0.1:{port}",
        "api_auth__jwt_secret": secrets.token_hex(32),
        # For Airflow 2.
        "api__auth_backends": "airflow.api.auth.backend.basic_auth",
        "webserver__web_server_host": "127.0.0.1",
        "webserver__web_server_port": port,
        "webserver__workers": 1,
    }


def _tuned(parallelism: int) -> dict[str, object]:
    return {
        "core__parallelism": parallelism,
        "scheduler__scheduler_idle_sleep_time": 0.05,
        "scheduler__max_tis_per_query": parallelism,
        # The files never change, so parsing them again would only take time from the tasks.
        "dag_processor__min_file_process_interval": 3600,
        "scheduler__min_file_process_interval": 3600,
    }


def _variables(settings: Mapping[str, object]) -> dict[str, str]:
    return {f"AIRFLOW__{name.upper()}": str(value) for name, value in settings.items()}


class _Deployment(Deployment):
    """Runs are triggered over HTTP and watched in the database, which costs Airflow least."""

    listed_query = "SELECT count(DISTINCT dag_id) FROM serialized_dag WHERE starts_with(dag_id, %s)"
    _http = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def log_in(self, port: int) -> None:
        self.url = f"http://127.0.0.1:{port}"
        self.token = self.wait("it gave no token", self._ask_for_token)

    def trigger(self, dag_id: str, run_id: str) -> None:
        body = {"dag_run_id": run_id, "logical_date": None}
        self._post(f"/api/v2/dags/{dag_id}/dagRuns", body, f"Bearer {self.token}")

    def _post(self, path: str, body: object, authorization: str) -> None:
        headers = {"Authorization": authorization, "Content-Type": "application/json"}
        self._http.open(urllib.request.Request(self.url + path, json.dumps(body).encode(), headers)).close()

    def _ask_for_token(self) -> str | None:
        try:
            with self._http.open(f"{self.url}/auth/token") as response:
                return str(json.load(response)["access_token"])
        except urllib.error.URLError:
            return None


class _OldDeployment(_Deployment):
    def trigger(self, dag_id: str, run_id: str) -> None:
        self._post(f"/api/v1/dags/{dag_id}/dagRuns", {"dag_run_id": run_id}, f"Basic {self.token}")

    def _ask_for_token(self) -> str | None:
        return (
            base64.b64encode(f"admin:{_PASSWORD}".encode()).decode()
            if answers(f"{self.url}/health")
            else None
        )
