"""The API's lists on both systems, and the data of rayflow's pages, over a long history."""

import re
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import httpx

from benchmarks.fill import LARGE_DAG, RUNS, TASKS, dag_name
from benchmarks.processes import BenchmarkError
from benchmarks.report import OURS, Result
from benchmarks.systems import Orchestrator
from rayflow.web import pages

DAGS = 5000
_LISTS = {
    "DAGs": "/dags?limit=100",
    "DAGs with a tag": "/dags?limit=100&tags=team_3",
    "a DAG's runs": "/dags/{dag_id}/dagRuns?order_by=-run_after",
    "the newest runs": "/dags/~/dagRuns?limit=100&order_by=-run_after",
    "a run's task instances": "/dags/{dag_id}/dagRuns/run_00/taskInstances",
    "a DAG's task instances": "/dags/{dag_id}/dagRuns/~/taskInstances?limit=100",
    "failed task instances": "/dags/~/dagRuns/~/taskInstances?limit=100&state=failed",
}
_QUERIES = {"/calendar": "?year=2025", "/log/search": "?q=error"}
_LIST_CALLS = 10
_PAGE_CALLS = 40


def measure(system: Orchestrator, folder: Path, database_url: str, scale: float) -> Iterator[Result]:
    dags = max(10, round(DAGS * scale))
    print(
        f"{system.name}: filling in {dags:,} DAGs and {dags * RUNS * TASKS:,} task instances", file=sys.stderr
    )
    with (
        system.serve_history(folder, database_url, dags) as (address, token),
        httpx.Client(
            base_url=address, headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=120
        ) as client,
    ):
        for name, path in _LISTS.items():
            samples = _time(client, f"/api/v2{path}", _LIST_CALLS, dags)
            yield Result(system.name, f"list {name}", "ms", samples)
        if system.name == OURS:
            yield from _pages(client, dags)


def _pages(client: httpx.Client, dags: int) -> Iterator[Result]:
    names = {"dag_id": "{dag_id}", "task_id": "task_9", "run_id": "run_00", "dag_run_id": "run_00"}
    paths = [each.path for each in pages.ENDPOINTS if each.method == "GET" and each.path.startswith("/ui/")]
    for path in paths:
        if path == "/ui/events":
            continue
        address = re.sub(r"\{(\w+)\}", lambda found: names[found[1]], path)
        query = next((query for ending, query in _QUERIES.items() if path.endswith(ending)), "")
        samples = _time(client, address + query, _PAGE_CALLS, dags)
        yield Result(OURS, f"{path}, 95th percentile", "ms", [statistics.quantiles(samples, n=20)[-1]])
        if path.endswith(("/shape", "/states")):
            samples = _time(client, address.format(dag_id=LARGE_DAG), 3, dags)
            yield Result(OURS, f"{path} of 10,000 tasks", "ms", samples)


def _time(client: httpx.Client, path: str, calls: int, dags: int) -> list[float]:
    """Each call is about another DAG. The first only warms the server up."""
    samples = []
    for at in range(calls + 1):
        started = time.perf_counter()
        answer = client.get(path.format(dag_id=dag_name(at * 97 % dags)))
        samples.append(1000 * (time.perf_counter() - started))
        if answer.is_error or (path.startswith("/api/") and not answer.json()["total_entries"]):
            raise BenchmarkError(f"{answer.url} gave {answer.status_code}: {answer.text[:300]}")
    return samples[1:]
