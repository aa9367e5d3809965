"""Everyday actions on large inputs, through the Python API, the command line, REST and the pages' data."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import httpx

import rayflow
from benchmarks.dag_files import write
from benchmarks.processes import BenchmarkError
from benchmarks.report import OURS, Result
from benchmarks.stubbed import run_stubbed
from benchmarks.systems.rayflow import Rayflow, Standalone
from rayflow.client import accounts
from rayflow.client.run import Run
from rayflow.client.session import Session
from rayflow.model.keys import RunKey
from rayflow.store import Store

_DAGS = """\
import sys
from datetime import datetime

from airflow.sdk import DAG, task

with DAG("wide", max_active_tasks=128):
    task(lambda number: None, task_id="part").expand(number=list(range($instances)))

with DAG("daily", schedule="@daily", start_date=datetime(2015, 1, 1), end_date=datetime(2025, 1, 1)):
    task(lambda: None, task_id="first")() >> task(lambda: None, task_id="second")()

with DAG("loud"):

    @task
    def shout():
        lines = "".join(f"line {number:6} {'x' * 87}\\n" for number in range(10_000))
        for _ in range($megabytes):
            sys.stdout.write(lines)
        print("the needle")

    shout()
"""
Step = Callable[[], object]


def measure(folder: Path, database_url: str, scale: float) -> Iterator[Result]:
    instances, days, megabytes = (max(2, round(size * scale)) for size in (50_000, 3653, 1000))
    (dags := folder / "dags").mkdir(parents=True)
    write(dags / "large.py", _DAGS, instances=instances, megabytes=megabytes)
    with closing(Session(Store.open(database_url, folder / "services" / "home"), None)) as session:
        run_stubbed(session.store, rayflow.load(dags)["wide"], ["cli", "rest"])
        accounts.create_user(session, "timer", roles=["Admin"], password=None)
        headers = {"Authorization": f"Bearer {accounts.issue_token(session, 'timer', 'api', timedelta(1))}"}
    with (
        Rayflow().deploy(
            folder / "services", database_url, dags, None, RAYFLOW_MAX_LOG_SIZE="2GiB"
        ) as services,
        httpx.Client(base_url=services.url, headers=headers, trust_env=False, timeout=600) as client,
    ):
        services.await_listed("", 3)
        user = _User(services, client)
        for subject, steps in (
            (f"a log of {megabytes:,} MB", _log(user)),
            (f"a backfill of {days:,} days", _backfill(user, days)),
            (f"{instances:,} instances", _instances(user)),
        ):
            for name, step in steps.items():
                started = time.perf_counter()
                step()
                seconds = time.perf_counter() - started
                print(f"{subject}: {name}: {seconds:.3f} s", file=sys.stderr)
                yield Result(OURS, f"{subject}: {name}", "s", [seconds])


class _User:
    def __init__(self, services: Standalone, client: httpx.Client) -> None:
        self.services = services
        self._client = client

    def command(self, line: str) -> Step:
        arguments = [sys.executable, "-m", "rayflow", *line.split()]
        environment = os.environ | self.services.variables
        return partial(subprocess.run, arguments, env=environment, stdout=subprocess.DEVNULL, check=True)

    def request(self, path: str, body: object = None) -> Step:
        def send() -> None:
            with self._client.stream("GET" if body is None else "POST", path, json=body) as answer:
                if answer.is_error or not sum(map(len, answer.iter_raw())):
                    raise BenchmarkError(f"{answer.url} gave {answer.status_code}")

        return send

    def run(self, dag_id: str, run_id: str) -> Run:
        return Run(self.services.session, RunKey(dag_id, run_id))

    def await_runs(self, dag_id: str, count: int) -> None:
        query = "SELECT count(*) FROM dag_run WHERE dag_id = %s AND state = 'success'"
        self.services.wait("the runs did not succeed", lambda: self.services.value(query, dag_id) >= count)


def _log(user: _User) -> dict[str, Step]:
    page = "/ui/dags/loud/runs/once/tasks/shout/log"
    return {
        "a task prints it": lambda: (user.services.trigger("loud", "once"), user.await_runs("loud", 1)),
        "Run.logs": lambda: user.run("loud", "once").logs("shout"),
        "tasks logs": user.command("tasks logs loud once shout"),
        "REST, the first piece": user.request("/api/v2/dags/loud/dagRuns/once/taskInstances/shout/logs/1"),
        "the page opens": user.request(page),
        "the page finds its last line": user.request(f"{page}/search?q=needle"),
        "the page downloads it": user.request(f"{page}/download"),
    }


def _backfill(user: _User, days: int) -> dict[str, Step]:
    first = datetime(2015, 1, 1, tzinfo=UTC)
    last = first + timedelta(days - 1)
    line = f"backfill create --dag-id daily --from-date {first:%F} --to-date {last:%F} --yes"
    dates = {"dag_id": "daily", "from_date": first.isoformat(), "to_date": last.isoformat()}
    return {
        "backfill create --dry-run": user.command(f"{line} --dry-run"),
        "REST, a dry run": user.request("/api/v2/backfills/dry_run", dates),
        "backfill create": user.command(line),
        "its runs, of two tasks each": partial(user.await_runs, "daily", days),
        "dags list-runs": user.command("dags list-runs daily"),
        "the grid opens": user.request("/ui/dags/daily/grid"),
        "the calendar opens": user.request("/ui/dags/daily/calendar?year=2015"),
    }


def _instances(user: _User) -> dict[str, Step]:
    clear = {"dag_run_id": "rest", "only_failed": False}
    return {
        "Run.tasks": lambda: user.run("wide", "cli").tasks,
        "tasks states-for-dag-run": user.command("tasks states-for-dag-run wide cli"),
        "why": user.command("why wide cli part --map-index 1"),
        "REST, a page of them": user.request("/api/v2/dags/wide/dagRuns/cli/taskInstances"),
        "the grid opens": user.request("/ui/dags/wide/grid"),
        "the Gantt chart opens": user.request("/ui/dags/wide/runs/cli/timeline"),
        "pools set, so that none starts again": user.command("pools set default_pool 0 closed"),
        "tasks clear --dry-run": user.command("tasks clear wide --run-id cli --dry-run"),
        "tasks clear": user.command("tasks clear wide --run-id cli --yes"),
        "REST, a clear's preview": user.request("/api/v2/dags/wide/clearTaskInstances", clear),
        "REST, a clear": user.request("/api/v2/dags/wide/clearTaskInstances", clear | {"dry_run": False}),
        "Run.cancel, of two such runs": lambda: [
            (run.cancel(), run.wait()) for run in (user.run("wide", "cli"), user.run("wide", "rest"))
        ],
        "db clean, of all of the above": user.command("db clean --clean-before-timestamp 2100-01-01 --yes"),
    }
